// The one HTML document that both the server and `show --html` give out.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { packagePath } from "../project/paths.js";

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#4457e0"/><path d="M5 17h5v-5h4V7h5" fill="none" stroke="#fff" stroke-width="2.4" stroke-linecap="round" stroke-linejoin="round"/></svg>',
);

/** A saved page has its data between `start` and `end`. Only its own script can run, and it can load nothing. */
export function pageDocument({ isLive }: { isLive: boolean }): { start: string; end: string } {
  const read = (name: string): string => readFileSync(packagePath("dist", "dashboard", name), "utf8");
  const [script, style] = [read("page.js"), read("page.css")];
  const only = (source: string): string => `'sha256-${hash("sha256", source, "base64")}'`;
  const policy = [
    "default-src 'none'",
    `script-src ${only(script)}`,
    `style-src ${only(style)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    ...(isLive ? ["connect-src 'self'"] : []),
  ];
  return {
    start: `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="referrer" content="no-referrer">
<title>stepflow</title><link rel="icon" href="data:image/svg+xml,${ICON}"><style>${style}</style></head>
<body><div id="root"></div><noscript>This page needs JavaScript. Without it, use <code>stepflow show</code>.</noscript>\n`,
    end: `<script>${script}</script></body></html>\n`,
  };
}
