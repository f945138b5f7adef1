import { createHash } from "node:crypto"
import { canonicalJson, type Json } from "../contract/Json.js"

/** 128 bits that bind every part. */
export const digest = (...parts: ReadonlyArray<Json>): string =>
  createHash("sha256").update(canonicalJson(parts)).digest("hex").slice(0, 32)
