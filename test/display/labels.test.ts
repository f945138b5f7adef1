import { expect, it } from "vitest"
import { filtersOf } from "../../src/http/console/lists/search.js"
import { editablesIn, edited } from "../../src/http/console/pending/editables.js"
import { labelled } from "../../src/http/console/ui/labels.js"
import { daysIn } from "../../src/http/console/usage/period.js"

it.each([
  [{ cents: 81_000 }, "Amount 810.00"],
  [{ totalCents: 5, fee_in_cents: -123_456 }, "Total 0.05, Fee -1,234.56"],
  [{ cents: Number.MAX_SAFE_INTEGER }, "Amount 90,071,992,547,409.91"],
  [{ cents: 81_000, currency: "eur" }, "Amount €810.00, Currency eur"],
  [{ cents: 810, currency: "JPY" }, "Cents 810, Currency JPY"],
  [{ cents: "810", percents: 5, centsOff: 5, feeCents: 0.5 }, "Cents 810, Percents 5, Cents off 5, Fee cents 0.5"],
  [{ amount: 1, cents: 81_000 }, '"amount" 1, "cents" 810.00'],
  [{ orderId: 1, order_id: 2 }, '"orderId" 1, "order_id" 2'],
  [{ "Amount ": 1, "": 2 }, '"Amount " 1, "" 2']
])("labels the fields of %j", (object, expected) => {
  expect(
    labelled(object)
      .map(({ label, money, value }) => `${label} ${money ?? value}`)
      .join(", ")
  ).toBe(expected)
})

it("searches by several pairs, whose values may hold commas and equals signs", () => {
  expect([...filtersOf({ q: "name = Lee, Ann, token=YQ==", status: "failed" })]).toEqual([
    ["status", "failed"],
    ["metadata.name", "Lee, Ann"],
    ["metadata.token", "YQ=="]
  ])
})

it("counts both ends of a period, and refuses one that is none", () => {
  expect(daysIn({ from: "2028-02-28", to: "2028-03-01" })).toEqual(["2028-02-28", "2028-02-29", "2028-03-01"])
  expect(() => daysIn({ from: "2027-02-30", to: "2027-03-09" })).toThrow("not a date")
  expect(() => daysIn({ from: "2027-02-02", to: "2027-02-01" })).toThrow("ends before")
  expect(() => daysIn({ from: "0002-01-01", to: "2027-02-01" })).toThrow("three years")
})

it("edits through lists, and changes only what was typed", () => {
  const input = {
    memo: "a\nb",
    lines: [
      { cents: 100, rate: 1 },
      { cents: 200, rate: 2 }
    ]
  }
  const paths = ["memo", "lines.cents", "lines.rate", "tags", "memo.none"]
  const fields = editablesIn(input, paths)
  const typing = (label: string, text: string) =>
    edited(input, paths, { [fields.find((field) => field.label === label).id]: text })
  expect(typing("Lines › 2 › Amount, in cents", " 50 ")).toEqual({
    ...input,
    lines: [input.lines[0], { cents: 50, rate: 2 }]
  })
  expect(typing("tags", '["x"]')).toEqual({ ...input, tags: ["x"] })
  for (const text of ["", "0.50", "1,000", "1e3", "0x10"])
    expect(() => typing("Lines › 1 › Amount, in cents", text)).toThrow("whole number")
})
