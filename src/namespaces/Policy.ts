export * from "../agent/Policy.js"
