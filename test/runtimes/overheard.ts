import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Provider } from "effect-harness"

/** The same provider, and the data of what it tells the harness when a run starts. */
export const overheard = <E>(layer: Layer.Layer<Provider.Provider, E>) => {
  const said: Array<{ readonly kind: string; readonly data?: unknown }> = []
  const listening = Effect.map(
    Provider.Provider,
    (service): Provider.Service => ({
      ...service,
      stream: (input, host) => Stream.tap(service.stream(input, host), (event) => Effect.sync(() => said.push(event)))
    })
  )
  return {
    provider: Layer.provide(Layer.effect(Provider.Provider, listening), layer),
    events: (kind: string) => said.filter((event) => event.kind === kind).map(({ data }) => data)
  }
}
