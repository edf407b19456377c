export * from "../../protocol/wording/tool-call.js";
