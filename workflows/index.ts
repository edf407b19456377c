export { run } from "./run.js";
export { session } from "./session.js";
