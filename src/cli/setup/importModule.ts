/**
 * Imports TypeScript or JavaScript, whatever the "type" of its package. jiti leaves ES module packages to Node, so the
 * app gets the very same effect and effect-harness as this process.
 */
export const importModule = async (path: string): Promise<unknown> => {
  const { createJiti } = await import("jiti")
  // Its cache can fall back on the shared temporary folder, which is no place to run code from.
  return createJiti(import.meta.url, { fsCache: false }).import(path)
}
