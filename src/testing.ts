/** `covey/testing`: a model that replies from a script, to test a plan with no model. */
export { type Script, scriptedModel } from "./models/script.js";
