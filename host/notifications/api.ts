/** What commands and workers ask of the host about notifications. */
export type NotificationsApi = object;
