import { expect, it, onTestFinished } from "vitest"
import { keyOf, tenantOf, tokenOf } from "./business.js"
import { clustersOfFile, until } from "./support.js"

const newCluster = clustersOfFile()

/** Opens run 0's stream on a runner, and gives the text of the deltas that have come so far. */
const listenOn = async ({ url }: { url: string }) => {
  const abort = new AbortController()
  onTestFinished(() => abort.abort())
  const { body } = await fetch(`${url}/v1/runs/${keyOf(0).runId}/events?deltas=true`, {
    headers: { authorization: `Bearer ${tokenOf(tenantOf(0), "sam")}` },
    signal: abort.signal
  })
  const pieces: Array<string> = []
  const sink = new WritableStream<string>({ write: (text) => void pieces.push(text) })
  body
    ?.pipeThrough(new TextDecoderStream())
    .pipeTo(sink)
    .catch(() => {})
  return () =>
    Array.from(pieces.join("").matchAll(/event: delta\ndata: (.*)\n/g), ([, data = ""]) => JSON.parse(data).text).join(
      ""
    )
}

it("text that is not recorded yet reaches the clients of every runner, whichever has taken the run up", async () => {
  const cluster = await newCluster()
  const loaded = await Promise.all([cluster.load(), cluster.load()])
  const runners = await Promise.all(loaded.map((join) => join()))
  await cluster.start(0, 180, "stalling")
  const pendingId = await until(async () => (await cluster.inspect(0)).pending[0]?.id ?? expect.unreachable())

  const heard = await Promise.all(runners.map(listenOn))
  await cluster.call(0, "kim", (client, runId) => client.decide({ runId, pendingId, verdict: "approve" }))
  await until(() => expect(heard.map((text) => text())).toEqual(["Hello", "Hello"]))
  expect((await cluster.events(0)).at(-1)?.kind).toBe("model.started")
})
