export * as Cluster from "./Cluster.js"
