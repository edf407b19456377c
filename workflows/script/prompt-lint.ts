const MISTAKE = /\bundefined\b|\[object Object\]/g;
const CONTEXT_CHARS = 40;

/** Each suspect word in `text`, with the word before it and the word after it. */
function* suspects(text: string): Generator<{ mistake: string; contexts: string[] }> {
  for (const { 0: mistake, index } of text.matchAll(MISTAKE)) {
    const before = /(\w*)\W*$/.exec(text.slice(Math.max(0, index - CONTEXT_CHARS), index))?.[1];
    const after = /\w+/.exec(text.slice(index + mistake.length, index + mistake.length + CONTEXT_CHARS))?.[0];
    yield {
      mistake,
      contexts: [before && `${before} ${mistake}`, after && `${mistake} ${after}`].filter((text) => !!text) as string[],
    };
  }
}

/**
 * Detects an `undefined` or `[object Object]` that was interpolated into a prompt by mistake. It ignores occurrences
 * that the script, its args or an earlier result contain literally.
 */
export class PromptLinter {
  private readonly written = new Set<string>();

  /** Remembers the literal occurrences in `code`, which is a script or JSON, so its line breaks may be escaped. */
  learn(code: string): void {
    if (code.search(MISTAKE) === -1) return;
    for (const { contexts } of suspects(code.replace(/\\+[nrt]/g, " "))) {
      for (const context of contexts) this.written.add(context);
    }
  }

  find(prompt: string): string | undefined {
    for (const { mistake, contexts } of suspects(prompt.replace(/\\+[nrt]/g, " "))) {
      if (!contexts.some((context) => this.written.has(context))) return mistake;
    }
    return undefined;
  }
}
