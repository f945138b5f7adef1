export { layerMemory } from "./memory.js"
export * from "./RunStore.js"
