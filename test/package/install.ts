// The suite's global setup. It packs the package and installs it once, for every test file.
import { rm } from "node:fs/promises"
import type { TestProject } from "vitest/node"
import { project, publish, workspace } from "./workspace.js"

declare module "vitest" {
  interface ProvidedContext {
    /** `installed` is a project with the tarball and effect@3, and nothing else. */
    published: { tarball: string; gitUrl: string; installed: string }
  }
}

export const setup = async (suite: TestProject) => {
  const published = await publish()
  suite.provide("published", { ...published, installed: await project("tarball", "effect@3", published.tarball) })
}

export const teardown = () => rm(workspace, { recursive: true })
