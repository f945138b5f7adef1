export * as PostgresStore from "./store/PostgresStore.js"
