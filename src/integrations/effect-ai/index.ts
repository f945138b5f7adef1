export * as EffectAi from "./EffectAi.js"
