import { half } from "./half.js"

half(100_000)
