// Converts one page to Markdown in a worker thread, so that a slow conversion blocks no agent and can be aborted.
import { parentPort, workerData } from "node:worker_threads";
import Turndown from "turndown";

interface Element {
  nodeName: string;
  textContent: string;
  parentNode: Element;
  previousElementSibling: Element | null;
  children: { length: number };
  getAttribute(name: string): string | null;
}

const { html, url } = workerData as { html: string; url: string };
const turndown = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" });

function rule(tags: string, replacement: (content: string, element: Element) => string): void {
  turndown.addRule(tags, {
    filter: (element: Element) => tags.split(" ").includes(element.nodeName.toLowerCase()),
    replacement,
  });
}

function target(element: Element, attribute: string): string | undefined {
  const written = element.getAttribute(attribute);
  const address = written !== null && URL.canParse(written, url) ? new URL(written, url).href : "";
  return /^(https?|mailto):/.test(address) ? address : undefined;
}

rule("script style noscript template svg iframe", () => "");
rule("title", (content) => `${content}\n\n`);
rule("pre", (_content, { textContent }) => `\n\n\`\`\`\n${textContent.trimEnd()}\n\`\`\`\n\n`);
rule("a", (content, element) => {
  const address = target(element, "href");
  return address && content.trim() ? `[${content.trim()}](${address})` : content;
});
rule("img", (_content, element) => `![${element.getAttribute("alt") ?? ""}](${target(element, "src") ?? ""})`);
rule("thead tbody tfoot", (content) => content);
rule("th td", (content) => ` ${content.trim().replace(/\s*\n\s*/g, " ")} |`);
rule("tr", (content, row) => {
  const isFirst =
    !row.previousElementSibling && !/^T(HEAD|BODY)$/.test(row.parentNode.previousElementSibling?.nodeName ?? "");
  return `|${content}\n${isFirst ? `|${" --- |".repeat(row.children.length)}\n` : ""}`;
});

parentPort?.postMessage(turndown.turndown(html));
