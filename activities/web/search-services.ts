import { text } from "node:stream/consumers";
import * as z from "zod";
import { dispatcherFor, targetOf } from "../../project/system/http.js";
import { tryParseJson } from "../../protocol/json.js";
import type { SearchService } from "../../protocol/setup/models.js";
import { headline } from "../../protocol/text.js";

const TIME_LIMIT_MS = 30_000;

export interface SearchResult {
  url: string;
  title?: string | null;
  snippet?: string | null;
}

const nullableText = z.string().nullish();
const results = z.array(
  z.object({ url: z.string(), title: nullableText, content: nullableText, description: nullableText }),
);
/** Brave has its results under `web`, and leaves that out if there are none. */
const responseSchema = z.object({ results: results.optional(), web: z.object({ results }).optional() });

function requestOf(
  { service, url: address }: SearchService,
  query: string,
  key: string,
): { url: URL; headers: Record<string, string>; body?: string } {
  const url = new URL(address);
  if (service === "tavily")
    return {
      url,
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: JSON.stringify({ query, max_results: 10 }),
    };
  url.searchParams.set("q", query);
  if (service === "brave") return { url, headers: { "x-subscription-token": key } };
  url.pathname = url.pathname.replace(/\/?(search)?$/, "/search");
  url.searchParams.set("format", "json");
  return { url, headers: key ? { authorization: `Bearer ${key}` } : {} };
}

export async function searchWith(service: SearchService, query: string, signal: AbortSignal): Promise<SearchResult[]> {
  const key = service.apiKeyEnv && process.env[service.apiKeyEnv]?.trim();
  if (service.apiKeyEnv && !key) throw new Error(`${service.service} needs a key. Set ${service.apiKeyEnv}.`);
  const { url, headers, body } = requestOf(service, query, key ?? "");
  const dispatcher = await dispatcherFor(url);
  try {
    const response = await dispatcher.request({
      ...targetOf(url),
      method: body ? "POST" : "GET",
      headers: { accept: "application/json", ...headers },
      body,
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIME_LIMIT_MS)]),
    });
    const answer = await text(response.body);
    const { data } = responseSchema.safeParse(tryParseJson(answer));
    if (response.statusCode !== 200 || !data)
      throw new Error(
        `${service.service} answered with HTTP ${response.statusCode}, and no results: ${headline(answer, 200)}`,
      );
    return (data.web?.results ?? data.results ?? []).map((one) => ({
      url: one.url,
      title: one.title,
      snippet: one.content ?? one.description,
    }));
  } finally {
    await dispatcher.destroy();
  }
}
