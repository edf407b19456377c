// What npm runs when it installs a clone or a git URL.
import { existsSync } from "node:fs";

if (process.env.npm_config_global === "true" && !existsSync("node_modules")) {
  console.error(
    "npm cannot build a package while it installs it globally. Run `npm pack <git URL>`, or in a clone `npm ci && npm pack`, and then `npm install --global` the file that it names.",
  );
  process.exit(1);
}
await import("./build.js");
