// In CommonJS, because only a plain `require` is lazy, synchronous, and followed by bundlers.
export = {
  draft7: (): typeof import("ajv").Ajv => require("ajv").default,
  draft2020: (): typeof import("ajv").Ajv => require("ajv/dist/2020.js").default,
  formats: (): ((ajv: import("ajv").Ajv) => unknown) => require("ajv-formats").default
}
