import { A2A_PROTOCOL_VERSION, AgentCard } from "@a2a-js/sdk";
import type { ServedSkill } from "../../client/a2a/skills.js";
import { packageInfo } from "../../client/about.js";
import { argsSchemaOf } from "../../protocol/setup/script-args.js";

const TEXT_AND_DATA = ["text/plain", "application/json"];

/** A skill has no field for a schema, and callers' models read its description. */
function skillOf({ id, kind, description, loaded }: ServedSkill): object {
  const schema = argsSchemaOf(loaded.script.meta);
  return {
    id,
    name: id,
    description: schema ? `${description}\n\nIts input has this JSON Schema: ${JSON.stringify(schema)}` : description,
    tags: [kind],
    inputModes: kind === "workflow" ? [...TEXT_AND_DATA, "*/*"] : TEXT_AND_DATA,
  };
}

export function agentCard(skills: ServedSkill[], url: string): AgentCard {
  const [only] = skills.length === 1 ? skills : [];
  return AgentCard.fromJSON({
    name: only?.id ?? "stepflow",
    description:
      only?.description ?? 'Durable workflows and agents. Name a skill in the message\'s metadata, as "skill".',
    version: packageInfo().version,
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: A2A_PROTOCOL_VERSION }],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: false },
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    defaultInputModes: TEXT_AND_DATA,
    defaultOutputModes: TEXT_AND_DATA,
    skills: skills.map(skillOf),
  });
}
