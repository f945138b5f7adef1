export { layerMemory } from "./store/memory.js"
export * from "./store/RunStore.js"
