import { describe, expect, it } from "vitest"
import { echoOf } from "../../src/trust/echo.js"
import { linksIn } from "../../src/trust/links.js"
import { isKnownPath, valuesAt } from "../../src/trust/paths.js"
import { TextIndex } from "../../src/trust/TextIndex.js"

const occurs = (value: string, text: string): boolean => {
  const index = new TextIndex<string>()
  index.add("here", text)
  return [...index.sourcesOf(value)].length > 0
}

describe("whole tokens", () => {
  it.each([
    ["ACC-1", "Pay ACC-1."],
    ["ACC-1", "(**ACC-1**), then"],
    ["ACC-1", "account:ACC-1;x=1"],
    ["ACC-1", "ACC-1's owner"],
    ["ACC-1", "口座はACC-1です"],
    ["ACC-1", "계좌는 ACC-1입니다"],
    ["4400123", "V-1,4400123,EUR"],
    ["Acme Ltd.", "to Acme Ltd. today"],
    ["DE89 3704 0044", "IBAN DE89 3704 0044\r\n"],
    ["bob@corp.example", "Bob <bob@corp.example>"],
    ["https://corp.example/a?b=1", "[here](https://corp.example/a?b=1)."],
    ["/srv/data", "in /srv/data, please"]
  ])("finds %s in %s", (value, text) => expect(occurs(value, text)).toBe(true))

  it.each([
    ["ACC-1", "ACC-12 ACC-1-B X-ACC-1 ACC-1_2 ACC-1.2 ACC-1/2 ACC-1\u200b2 ACC-1\u0301 acc-1"],
    ["bob@corp.example", "jim.bob@corp.example bob@corp.example.org x+bob@corp.example"],
    ["corp.example", "bob@corp.example my-corp.example https://a.example/?next=corp.example"],
    ["https://corp.example/a", "https://corp.example/a?b=1 https://corp.example/a#b"],
    ["100", "1,100 100.50 100,50 -100 10:100"],
    ["/srv", "/srv/data /home/srv"],
    ["Acme Ltd", "Acme Ltda, or Ltd Acme, or Acme\nLtd"],
    ["ACC-1", "ACC-1\u0323 ACC-1\u31642"],
    ["Brien", "O'Brien"],
    ["", "a  b"],
    ["*", "a * b"]
  ])("does not find %s in %s", (value, text) => expect(occurs(value, text)).toBe(false))
})

describe("echoes", () => {
  it.each([
    ["DE89370400", ["de89 3704 00"]],
    ["ACC-1", ["find ref:acc_1!"]],
    ["ACC-1", ["ACC", "1"]],
    ["EVIL99", ["xxevil99xx"]],
    ["ABC", ["ABC™"]],
    ["ABC", ["口座ABC"]],
    ["AB1", ['["\\nAB1"]']],
    ["7123", ["007123"]],
    ["0007123", ["7123"]],
    ["100.5", ["100.50"]],
    ["100.00", ["100"]],
    ["Zoe", ["Zoë"]],
    ["*", ["a*"]]
  ])("sees %s in the input %j", (value, input) => expect(echoOf(input)(value)).toBe(true))

  it("does not see a short value inside another, nor a longer one", () => {
    expect(["100", "Acme Ltd"].map(echoOf(["71001", "Acme"]))).toEqual([false, false])
  })
})

describe("links", () => {
  it.each([
    ["See https://a.example/x?y=1, or (www.b.example).", ["https://a.example/x?y=1", "www.b.example"]],
    ["![x](//a.example/p.png) [y](https://b.example)", ["//a.example/p.png", "https://b.example"]],
    ['<a href="&#104;ttp&#58;x">pay</a>', ["&#104;ttp&#58;x"]],
    ["HTTPS://A.EXAMPLE and https:b.example", ["HTTPS://A.EXAMPLE", "https:b.example"]],
    ["secret.a.example or 192.0.2.1/x", ["secret.a.example", "192.0.2.1/x"]],
    ["https://a.example@b.example https://a.example)x", ["https://a.example@b.example", "https://a.example)x"]],
    ["mailto:x@a.example?body=1", ["mailto:x@a.example?body=1"]],
    ["Pay 3.50, e.g. by card and/or cash. Data: see invoice.pdf, or ask bob.lee@corp.example.", []]
  ])("reads %s", (text, links) => expect(linksIn(text)).toEqual(links))
})

describe("paths", () => {
  const account = { type: "object", properties: { account: { type: "string" } } }
  const schema = { type: "object", properties: { lines: { type: "array", items: account }, extra: { type: "object" } } }

  it("walks through lists, and passes over what is absent", () => {
    const input = { lines: [{ account: "A" }, [{ account: ["B", 7] }], {}, { account: null }] }
    expect(valuesAt(input, "lines.account", schema)).toEqual(["A", "B", "7"])
    expect(valuesAt(input, "lines.constructor", schema)).toEqual([])
  })

  it("takes text that stands in an object's place, and keys that the model chose", () => {
    expect(valuesAt({ lines: "A" }, "lines.account", schema)).toEqual(["A"])
    expect(valuesAt({ extra: { account: "A", B: 1 } }, "extra", schema)).toEqual(["A", "B", "1"])
  })

  it("knows a path that this tool may have, or that another declares", () => {
    const paths = ["lines.account", "extra.any", "account", "lines.acount", "lines.account.x"]
    const known = paths.filter((path) => isKnownPath(path, schema, [account, { type: "object" }]))
    expect(known).toEqual(["lines.account", "extra.any", "account"])
  })
})
