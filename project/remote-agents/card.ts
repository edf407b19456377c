// Finds a remote agent's card and its JSON-RPC address, from whichever of its addresses the role gives.
import { A2A_PROTOCOL_VERSION, A2A_VERSION_HEADER, AGENT_CARD_PATH, AgentCard, AgentInterface } from "@a2a-js/sdk";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { headline, someOf } from "../../protocol/text.js";
import { hasFault, RemoteError } from "./errors.js";

const BINDING = "JSONRPC";

export interface FoundCard {
  /** It lists only the interface to use, which is on the endpoint's origin. */
  card: AgentCard;
  /** What may explain it if no agent answers there. */
  doubt?: string;
}

async function readCard(url: URL, fetchImpl: typeof fetch, signal: AbortSignal): Promise<AgentCard | undefined> {
  const response = await fetchImpl(url, { headers: { [A2A_VERSION_HEADER]: A2A_PROTOCOL_VERSION }, signal });
  const json = tryParseJson(await response.text());
  if (!response.ok || !isRecord(json) || typeof json["name"] !== "string") return undefined;
  const card = AgentCard.fromJSON(json);
  const usable = card.supportedInterfaces.filter(
    (one) => one.protocolBinding.toUpperCase() === BINDING && /^1(\.|$)/.test(one.protocolVersion),
  );
  if (usable.length > 0)
    return { ...card, supportedInterfaces: usable.filter((one) => URL.canParse(one.url, url.href)) };
  const offered = card.supportedInterfaces.map((one) => `${one.protocolBinding} ${one.protocolVersion}`);
  const instead = offered.length > 0 ? `only ${someOf(offered)}` : "no supportedInterfaces, as a card of A2A 0.3 does";
  throw new RemoteError(
    "unusable",
    `stepflow needs A2A 1.0 over JSON-RPC, but the card at ${url.href} lists ${instead}.`,
  );
}

/** An agent behind a tunnel or a proxy names an origin of its own. Only the path is taken from it, to guard the token. */
function onOrigin(endpoint: URL, card: AgentCard, chosen: AgentInterface): FoundCard {
  const { origin, pathname, search } = new URL(chosen.url, endpoint);
  const doubt = `Its card names ${headline(origin, 200)}, which stepflow does not contact. If you trust it, make it the a2a.endpoint.`;
  return {
    card: { ...card, supportedInterfaces: [{ ...chosen, url: endpoint.origin + pathname + search }] },
    doubt: origin === endpoint.origin ? undefined : doubt,
  };
}

function asFolder({ pathname }: URL): string {
  return pathname.replace(/\/*$/, "/");
}

/** An endpoint that has no card is taken for the JSON-RPC address of an agent that does not stream. */
export async function findCard(endpoint: URL, fetchImpl: typeof fetch, signal: AbortSignal): Promise<FoundCard> {
  const folder = asFolder(endpoint);
  const isCard = endpoint.pathname.endsWith(".json");
  const isGuess = !isCard && folder !== "/";
  const cardAt = (path: string): Promise<AgentCard | undefined> =>
    readCard(new URL(endpoint.origin + path), fetchImpl, signal).catch((error: unknown) => {
      // Some gateways answer 403 for a path that they do not have.
      if (isGuess && hasFault(error, "token")) return undefined;
      throw error;
    });
  const own = await cardAt(isCard ? endpoint.pathname + endpoint.search : folder + AGENT_CARD_PATH);
  const card = own ?? (isGuess ? await cardAt(`/${AGENT_CARD_PATH}`) : undefined);
  const interfaces = card?.supportedInterfaces ?? [];
  // The card at the root of a host may be that of another agent.
  const below = interfaces.find(({ url }) => asFolder(new URL(url, endpoint)).startsWith(folder));
  const chosen = below ?? (own && interfaces[0]);
  if (card && chosen) return onOrigin(endpoint, card, chosen);
  if (isCard) throw new RemoteError("unusable", `There is no agent card at ${endpoint.href}. Check the a2a.endpoint.`);
  const assumed = { url: endpoint.href, protocolBinding: BINDING, protocolVersion: A2A_PROTOCOL_VERSION };
  return {
    card: AgentCard.fromJSON({ supportedInterfaces: [AgentInterface.fromJSON(assumed)] }),
    doubt: "It has no agent card either. Check the a2a.endpoint.",
  };
}
