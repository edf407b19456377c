import { basename } from "node:path";
import { type Command, forEachChild, parse, type SyntaxNode, type Word } from "unbash";

export interface Argument {
  value: string;
  /** The value is known only when the command runs, as with `$VAR`. */
  isComputed: boolean;
}

/** One program that a command line would start. */
export interface Invocation {
  program: string;
  args: Argument[];
  /** As written, with its variable assignments. */
  text: string;
  readsPipe: boolean;
  /** A program such as `env`, `xargs` or `sh -c` starts it. */
  isWrapped: boolean;
}

export interface CommandLine {
  /** In the order in which they are written. A `>` invocation stands for a redirection that writes its argument. */
  invocations: Invocation[];
  /** The files that are redirected to a command's input. */
  inputs: string[];
  /** Set, to the reason, if some of what the command line would run cannot be determined. */
  unclear?: string;
}

const MAX_NESTING = 8;
const SHELLS = new Set(["sh", "bash", "zsh", "dash", "ksh", "fish"]);
const COMPUTED_PARTS = /Expansion$|^ProcessSubstitution$/;

/** Programs that run their arguments as a command: which of their options take a value, and how many operands come first. */
const WRAPPERS = new Map<string, { valued?: RegExp; operands?: number }>([
  ["env", { valued: /^(-[uC]|--unset|--chdir)$/ }],
  ["xargs", { valued: /^(-[aEILnPsd]|--(arg-file|max-args|max-procs|max-chars|delimiter))$/ }],
  ["timeout", { valued: /^(-[ks]|--kill-after|--signal)$/, operands: 1 }],
  ["nice", { valued: /^(-n|--adjustment)$/ }],
  ["ionice", { valued: /^-[cn]$/ }],
  ["stdbuf", { valued: /^-[ioe]$/ }],
  ["exec", { valued: /^-a$/ }],
  ["time", { valued: /^-[fo]$/ }],
  ["flock", { valued: /^-[wE]$/, operands: 1 }],
  ["sudo", { valued: /^-[ugCDhpRT]$/ }],
  ["npx", { valued: /^(-p|--package)$/ }],
  ...["command", "builtin", "nohup", "setsid", "busybox"].map((name) => [name, {}] as const),
]);

function isComputed(node: SyntaxNode): boolean {
  let found = COMPUTED_PARTS.test(node.type);
  forEachChild(node, (child) => {
    found ||= isComputed(child);
  });
  return found;
}

function toArgument(word: Word | Command["args"][number]): Argument {
  return { value: word.type === "Word" ? word.value : word.text, isComputed: isComputed(word) };
}

/** The position in `args` of the command that the program runs, or `undefined` if it is no such program. */
export function wrappedCommandAt(program: string, args: string[]): number | undefined {
  const wrapper = WRAPPERS.get(program);
  if (!wrapper || (program === "command" && /^-[vV]$/.test(args[0] ?? ""))) return undefined;
  let at = 0;
  while (/^-|^\w+=/.test(args[at] ?? "")) at += wrapper.valued?.test(args[at] ?? "") ? 2 : 1;
  return at + (wrapper.operands ?? 0);
}

function commandsOfFind(args: Argument[]): Argument[][] {
  return args.flatMap(({ value }, at) => {
    if (!/^-(exec|ok)(dir)?$/.test(value)) return [];
    const end = args.findIndex((other, index) => index > at && /^[;+]$/.test(other.value));
    return [args.slice(at + 1, end === -1 ? undefined : end)];
  });
}

interface ShellContext {
  depth: number;
  readsPipe: boolean;
  /** A here-document or here-string. */
  input?: Argument;
}

class Reader implements CommandLine {
  readonly invocations: Invocation[] = [];
  readonly inputs: string[] = [];
  unclear: string | undefined;

  readSource({ value, isComputed: isUnknown }: Argument, context: ShellContext): void {
    if (isUnknown) this.unclear ??= "it runs text that is only known when it runs";
    if (context.depth > MAX_NESTING) this.unclear ??= "it nests too many commands";
    else this.visit(parse(value), { ...context, input: undefined });
  }

  private visit(node: SyntaxNode, context: ShellContext): void {
    if (node.type === "Script" && node.errors?.length) this.unclear ??= "it does not parse as a shell command";
    if (node.type === "Command") this.readCommand(node, context);
    if (node.type === "Redirect" && node.target && node.operator === "<") this.inputs.push(node.target.value);
    if (
      node.type === "Redirect" &&
      node.target &&
      node.operator.includes(">") &&
      !(node.operator === ">&" && /^(\d+|-)$/.test(node.target.value))
    ) {
      this.invocations.push({
        program: ">",
        args: [toArgument(node.target)],
        text: `> ${node.target.value}`,
        readsPipe: false,
        isWrapped: context.depth > 0,
      });
    }
    forEachChild(node, (child) => {
      const isDownstream = node.type === "Pipeline" && child !== node.commands[0];
      this.visit(child, isDownstream ? { ...context, readsPipe: true } : context);
    });
  }

  private readCommand({ name, args, prefix, redirects }: Command, context: ShellContext): void {
    const assignments = prefix.flatMap((part) => (part.type === "Assignment" ? [part.text] : []));
    const [input] = redirects.flatMap((redirect): Argument[] => {
      if (redirect.type === "HereDoc") return [{ value: redirect.body.text, isComputed: false }];
      return redirect.type === "HereString" && redirect.target ? [toArgument(redirect.target)] : [];
    });
    const hasComputedInput = redirects.some(
      (redirect) => redirect.type === "Redirect" && redirect.operator === "<" && isComputed(redirect),
    );
    this.invoke(name ? [name, ...args].map(toArgument) : [], assignments, {
      ...context,
      input,
      readsPipe: context.readsPipe || hasComputedInput,
    });
  }

  private invoke(words: Argument[], assignments: string[], context: ShellContext): void {
    const [name, ...args] = words;
    const text = [...assignments, ...words.map(({ value }) => value)].join(" ");
    if (text === "") return;
    if (name && (name.isComputed || /[*?]/.test(name.value)))
      this.unclear ??= "the name of its program is only known when it runs";
    const program = basename(name?.value ?? "");
    this.invocations.push({ program, args, text, readsPipe: context.readsPipe, isWrapped: context.depth > 0 });
    if (context.depth > MAX_NESTING) this.unclear ??= "it nests too many commands";
    else this.follow(program, args, { ...context, depth: context.depth + 1 });
  }

  /** Reads the commands that the program would itself run, as `eval`, `xargs` and `sh -c` do. */
  private follow(program: string, args: Argument[], context: ShellContext): void {
    const joined = (parts: Argument[]): Argument => ({
      value: parts.map(({ value }) => value).join(" "),
      isComputed: parts.some((part) => part.isComputed),
    });
    const operands = args.filter(({ value }) => !/^[-+]/.test(value));
    const values = args.map(({ value }) => value);
    if (program === "eval") this.readSource(joined(args), context);
    else if (program === "watch")
      this.readSource(
        joined(operands.length ? args.slice(args.findIndex(({ value }) => /^[^-\d]/.test(value))) : []),
        context,
      );
    else if (program === "trap") this.readSource(joined(operands.slice(0, 1)), context);
    else if (program === "env" && args.some(({ value }) => /^(-\w*S|--split-string)/.test(value)))
      this.unclear ??= "env splits its command when it runs";
    else if (program === "find") for (const words of commandsOfFind(args)) this.invoke(words, [], context);
    else if (SHELLS.has(program) || program === "source" || program === ".") this.followShell(args, context);
    else this.invoke(args.slice(wrappedCommandAt(program, values) ?? args.length), [], context);
  }

  private followShell(args: Argument[], context: ShellContext): void {
    const flag = args.findIndex(({ value }) => /^-[a-z]*c[a-z]*$/i.test(value));
    const isOperand = ({ value }: Argument, at: number): boolean =>
      !/^[-+]/.test(value) && !/^[-+]\w*o$/i.test(args[at - 1]?.value ?? "");
    const operand = args.find((argument, at) => at > flag && isOperand(argument, at));
    const readsInput = !operand || operand.value === "/dev/stdin" || args.some(({ value }) => value === "-s");
    if (flag !== -1 && operand) this.readSource(operand, context);
    else if (readsInput && context.input) this.readSource(context.input, context);
    else if (readsInput ? context.readsPipe : operand.value.startsWith("<("))
      this.unclear ??= "it pipes text into a shell";
  }
}

/** Everything that a shell command would start, through substitutions, pipes and wrappers. */
export function readCommandLine(command: string): CommandLine {
  const reader = new Reader();
  reader.readSource({ value: command, isComputed: false }, { depth: 0, readsPipe: false });
  return reader;
}
