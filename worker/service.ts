// What the build packs. It is given paths and no objects: the pack has its own copy of every class.
export { endDeletedRun } from "./deletion.js";
export { lendHand } from "./hand.js";
export { serve } from "./serve.js";
