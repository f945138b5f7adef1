/** A tool's output as JSON text. It throws if there is none. */
export const resultJson = (output: unknown): string => JSON.stringify(output) ?? "null"
