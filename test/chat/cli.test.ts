import { expect, it } from "vitest"
import { scene } from "../cli/support.js"
import { makeDesk } from "./support.js"

const open = () => {
  const desk = makeDesk()
  return { ...scene({ app: desk.app }), ...desk }
}

it("takes each line as a turn of one session, which can be taken up again", async () => {
  const { cli, heard } = open()
  const { code, stdout } = await cli("chat", { stdin: "\ufeffone\r\n\r\ntwo" })
  expect([code, stdout]).toEqual([0, expect.stringMatching(/Got one\..*Got two\./s)])
  await cli(`chat ${/--session \S+/.exec(stdout)[0]}`, { stdin: "three\n" })
  expect(heard().at(-1)).toEqual(["one", "two", "three"])
})

it("takes the next line as the answer to a question", async () => {
  const { cli, prompts } = open()
  const { code, stdout } = await cli("chat", { stdin: "ask\n1042\n" })
  expect([code, stdout]).toEqual([0, expect.stringMatching(/Which order\?.*Got completed\./s)])
  expect(prompts[1].at(-1).content[0].result.output).toBe("1042")
})

it("keeps a line for a run that waits for someone else", async () => {
  const { cli, json, heard } = open()
  expect((await cli("chat", { stdin: "large\nhurry\n" })).code).toBe(3)
  const [{ runId }] = (await json("runs")).runs
  await cli(`approve ${runId} --actor cfo --role finance --all`)
  await cli(`resume ${runId}`)
  expect(heard().at(-1)).toEqual(["large", "hurry"])
})

it("asks for a confirmation on a terminal, and takes pasted lines as one message", async () => {
  const { cli, paid, heard } = open()
  const { code } = await cli("chat", { typed: ["small", "y", "two\nlines"] })
  expect([code, paid, heard().at(-1)]).toEqual([0, [900], ["small", "two\nlines"]])
})
