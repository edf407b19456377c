export { packageInfo } from "../project/paths.js";
