export * as SqliteStore from "./store/SqliteStore.js"
