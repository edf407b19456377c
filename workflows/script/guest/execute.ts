import { BIND_IMPORTS, type CompiledScript, GIVEN_ARGS } from "../../../protocol/setup/script.js";
import { evaluate } from "./bridge.js";
import { loadingModules } from "./determinism.js";

type Globals = { args: unknown };
type Body = (globals: Globals, args: unknown, imports?: object) => () => Promise<unknown>;
type Modules = (globals: Globals) => (bind: (imports: object) => void) => Promise<void>;

/**
 * Runs the script's modules, and then the script. Each one's code is an inner function, so that it may declare any of
 * the globals' names itself.
 */
export function execute({ code, file, modules }: CompiledScript, globals: Globals): Promise<unknown> {
  const names = `{ ${Object.keys(globals).join(", ")} }`;
  const body = `async () => {\n${code}\n}`;
  if (!modules) return (evaluate(`(${names}, ${GIVEN_ARGS}) => ${body}`, file) as Body)(globals, globals.args)();

  const bundle = `(${names}) => async (${BIND_IMPORTS}) => { "use strict";\n${modules.code}\n}`;
  const load = evaluate(bundle, `imports of ${file}`, modules.sourceMap) as Modules;
  // The imports are getters, and `with` keeps them live, as the bindings of a module are.
  const script = evaluate(`(${names}, ${GIVEN_ARGS}, $imports) => { with ($imports) return ${body} }`, file) as Body;
  let imports = {};
  const loaded = loadingModules(() => load(globals)((bound) => (imports = bound)));
  return loaded.then(() => script(globals, globals.args, imports)());
}
