// In CommonJS, because only a plain `require` is lazy, synchronous, and followed by bundlers.
module.exports = {
  /** @returns {typeof import("ajv").Ajv} */
  draft7: () => require("ajv").default,
  /** @returns {typeof import("ajv").Ajv} */
  draft2020: () => require("ajv/dist/2020.js").default,
  /** @returns {(ajv: import("ajv").Ajv) => unknown} */
  formats: () => require("ajv-formats").default
}
