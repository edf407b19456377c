export const meta = { description: "Finds the TODO comments that are already done" };

phase("Find");
const found = await agent("List the source files that have TODO comments.", {
  agentType: "explore",
  schema: { type: "object", properties: { files: { type: "array", items: { type: "string" } } }, required: ["files"] },
});

phase("Judge");
return pipeline(found.files, (file) =>
  agent(`Which TODOs in ${file} are already done?`, { agentType: "explore", label: file }),
);
