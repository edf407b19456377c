export * from "../../protocol/wording/format.js";
