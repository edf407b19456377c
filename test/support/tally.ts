/** Ends the output with one plain line of totals, for CI logs. */
export default class Tally {
  onTestRunEnd(modules) {
    const count = (state) => modules.flatMap((module) => [...module.children.allTests(state)]).length;
    console.log(`${count("passed")} passed, ${count("failed")} failed`);
  }
}
