import { z } from "zod"

export const input = z.object({ cents: z.int().refine((cents) => cents > 0), currency: z.string().default("usd") })
