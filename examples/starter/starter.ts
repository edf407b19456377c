/// <reference types="stepflow/globals" />

export const meta = {
  name: "starter",
  description: "Has an agent look for bugs in each source file of a folder",
  args: {
    type: "object",
    properties: {
      folder: { type: "string", default: ".", description: "Where to look" },
      maxFiles: { type: "integer", minimum: 1, default: 5, description: "How many files to read" },
    },
    additionalProperties: false,
  },
} as const;

const SOURCE_FILE = /^(?!\.\w).*\.([cm]?[jt]sx?|py|go|rs|java|rb)$/;

function findBugs(path: string) {
  return agent(`Read ${path}, and list the bugs in it that you are sure of. An empty list is a good answer.`, {
    label: `read ${path}`,
    agentType: "explore",
    schema: {
      type: "object",
      required: ["bugs"],
      properties: {
        bugs: {
          type: "array",
          items: {
            type: "object",
            required: ["title", "severity", "quote"],
            properties: {
              title: { type: "string" },
              severity: { enum: ["high", "medium", "low"] },
              quote: { type: "string", description: "The faulty line, exactly as it is in the file" },
            },
          },
        },
      },
    },
  });
}

export default async function ({ folder, maxFiles }: Stepflow.Args<typeof meta>) {
  const sources = (await listFiles(folder)).map(({ path }) => path).filter((path) => SOURCE_FILE.test(path));
  const files = sources.slice(0, maxFiles);
  if (files.length < sources.length) log(`Reading only ${maxFiles} of ${sources.length} files. To read more, raise maxFiles.`);

  phase("Read");
  // finding() looks each quote up in its file, and refutes a bug whose line is not there.
  const findings = await pipeline(files, findBugs, (answer, path) =>
    parallel((answer?.bugs ?? []).map(({ title, severity, quote }) => finding({ title, severity, quote, path }))),
  );

  const bugs = findings.flat().flatMap((one) => (one && one.status !== "refuted" ? [`${one.path}: ${one.title}`] : []));
  return { read: files.length, bugs };
}
