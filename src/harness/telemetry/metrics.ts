import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricLabel from "effect/MetricLabel"

export type Labels = Readonly<Record<string, string | undefined>>

/** `ambient` holds the labels that the caller set with `Effect.tagMetrics`. */
type Recorder = (value: number, labels: Labels, ambient: ReadonlyArray<MetricLabel.MetricLabel>) => void

const MAX_REMEMBERED_LABEL_SETS = 2_000

/** Effect finds a series by the identity of its label array, and hashes the array only when that fails. */
const recorder = <Type, Out>(metric: Metric.Metric<Type, number, Out>, unit: string): Recorder => {
  const remembered = new Map<string, ReadonlyArray<MetricLabel.MetricLabel>>()
  return (value, labels, ambient) => {
    const id = Object.values(labels).join("\0")
    let own = remembered.get(id)
    if (own === undefined) {
      own = Object.entries({ unit, ...labels }).flatMap(([name, text]) => (text ? [MetricLabel.make(name, text)] : []))
      if (remembered.size < MAX_REMEMBERED_LABEL_SETS) remembered.set(id, own)
    }
    metric.unsafeUpdate(value, ambient.length === 0 ? own : [...own, ...ambient])
  }
}

const histogram = (name: string, start: number, factor: number, description: string) =>
  Metric.histogram(name, MetricBoundaries.exponential({ start, factor, count: 15 }), description)

const counter = (name: string, description: string) => Metric.counter(name, { description, incremental: true })

export const tokenUsage: Recorder = recorder(
  histogram("gen_ai.client.token.usage", 1, 4, "Tokens of one model call"),
  "{token}"
)

export const operationDuration: Recorder = recorder(
  histogram("gen_ai.client.operation.duration", 0.01, 2, "Time of a model call, a tool call or a stretch of a run"),
  "s"
)

export const cost: Recorder = recorder(counter("effect_harness.cost", "Cost of model calls"), "USD")

export const outcomes: Recorder = recorder(counter("effect_harness.outcomes", "Pauses and ends of runs"), "{run}")

export const decisions: Recorder = recorder(counter("effect_harness.policy.decisions", "Verdicts of rules"), "{call}")

export const guards: Recorder = recorder(counter("effect_harness.guard.decisions", "Verdicts of guards"), "{text}")
