export * from "../../protocol/wording/findings.js";
