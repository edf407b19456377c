/** For what Temporal's SDK has no option: by file, each text and what takes its place. */
export const SDK_EDITS = {
  "worker/lib/workflow/threaded-vm.js": {
    // worker/main.ts starts the thread first of all, so that both threads load at once.
    "new node_worker_threads_1.Worker(require.resolve('./workflow-worker-thread'))": "globalThis.workflowThread",
  },
  "worker/lib/workflow/vm-shared.js": {
    // It takes a stack trace for every promise, for a query that could only ever show the interpreter's host.
    "this.setPromiseHook();": "",
    "const globals = {": "const globals = { pulse: globalThis.pulse,",
  },
  "worker/lib/workflow/vm.js": {
    // Each call with a limit starts a thread. worker/runaway.ts takes its place.
    "timeout: isolateExecutionTimeoutMs,": "",
  },
  "worker/lib/worker.js": {
    // It compiles and runs the whole bundle once more, for the sake of debuggers.
    "new vm.Script(code, { filename })": 'new vm.Script("")',
  },
  "worker/lib/workflow-codec-runner.js": {
    // The answer to a query gets no context, and so no signature, which would keep Temporal's CLI from showing it as JSON.
    "deriveContext: (message, typeName, context) => {":
      "deriveContext: (message, typeName, context) => { if (typeName.endsWith('.QueryResult')) return;",
  },
  // These two would put a hook on every promise. An activity reads its context before it first waits.
  "activity/lib/index.js": {
    "new node_async_hooks_1.AsyncLocalStorage()": `{
      getStore() { return this.store; },
      run(store, work) { this.store = store; try { return work(); } finally { this.store = undefined; } },
    }`,
  },
  "worker/lib/activity.js": { "if (this._client) {": "if (false) {" },
  // The SDK looks for its external storage's references before any codec, and throws at one that anyone has sent.
  "common/lib/internal-non-workflow/external-storage-visit-options.js": {
    "return externalStorageReferenceDetectionVisitOptions();": "return;",
    "const decodeReferences =": "return; const decodeReferences =",
  },
  "common/lib/internal-non-workflow/payload-visitor.js": {
    "return runVisit(options, (env, context) => walk(root":
      "return options && runVisit(options, (env, context) => walk(root",
  },
};
