/** What commands ask of the host about schedules. */
export type SchedulesApi = object;
