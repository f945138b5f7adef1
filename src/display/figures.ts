export const count = (amount: number): string => amount.toLocaleString("en-US")

export const plural = (amount: number, noun: string): string => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`

/** To the cent or to three digits, whichever says more. */
export const dollarFormat: Intl.NumberFormatOptions = {
  style: "currency",
  currency: "USD",
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision"
}

export const dollars = (amount: number | undefined): string =>
  amount?.toLocaleString("en-US", dollarFormat) ?? "unknown"

export interface Cost {
  readonly costUsd?: number | undefined
  readonly costPartial?: boolean | undefined
}

/** Nothing where no price was known. */
export const describeCost = ({ costUsd, costPartial }: Cost): Array<string> =>
  costUsd === undefined ? [] : [`${dollars(costUsd)}${costPartial ? " (partial: some of it has no price)" : ""}`]
