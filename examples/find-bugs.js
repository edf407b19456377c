export const meta = { description: "Looks for bugs from three angles, and keeps those that a sceptic confirms" };

const angles = ["error handling", "concurrency", "input that is empty or very large"];
const verdict = { type: "object", properties: { isReal: { type: "boolean" } }, required: ["isReal"] };

// One angle's findings are checked while the others still search.
const confirmed = await pipeline(
  angles,
  (angle) =>
    agent(`Find bugs in ${angle}. For each, give the file, the line and what goes wrong.`, {
      agentType: "explore",
      phase: "Find",
      label: angle,
      schema: { type: "array", items: { type: "string" } },
    }),
  (claims) =>
    pipeline(claims, async (claim) => {
      const judged = await agent(`Try to refute this: ${claim}`, { agentType: "review", phase: "Verify", schema: verdict });
      return judged?.isReal ? claim : null;
    }),
);
return confirmed.flat().filter(Boolean);
