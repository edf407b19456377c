export * from "../../protocol/wording/transcript.js";
