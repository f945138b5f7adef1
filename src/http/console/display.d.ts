// The server writes this module, in ../consoleFiles.ts.
export { unseenInProse } from "../../display/characters.js"
export { dollarFormat } from "../../display/figures.js"
