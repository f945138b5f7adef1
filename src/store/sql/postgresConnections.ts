import type { Socket } from "node:net"
import type { PgClient } from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import type { Rows } from "./Database.js"

/** The part of a `pg` client that the store uses. @effect/sql-pg cannot drop a connection, or send a statement whole. */
export interface Driver {
  readonly connection: { readonly stream: Socket }
  readonly query: (statement: object) => Promise<{ readonly rows: Rows }>
  readonly connectionParameters: object
  readonly connect: () => Promise<unknown>
  readonly on: (event: "error" | "notification", listener: (notification: { readonly payload: string }) => void) => void
  readonly end: () => Promise<void>
}

export interface Connections {
  /** Does some work on a pooled connection. `onHeard` is called whenever the server sends something on it. */
  readonly use: <A>(work: (driver: Driver) => Promise<A>, onHeard?: () => void) => Promise<A>
  /** A client with the pool's settings that is outside the pool, and not yet connected. */
  readonly another: () => Promise<Driver>
  /** Fails the work that is still under way after a moment, and all work from then on. */
  readonly close: () => void
}

const closingMillis = 2_000

/** Limits the wait for a connection and for a silent server, whatever the pool's own settings. */
export const makeConnections = (client: PgClient, timeoutMillis: number): Connections => {
  const underWay = new Set<(reason: Error) => void>()
  let closed: Error | undefined

  const use: Connections["use"] = (work, onHeard) =>
    new Promise((resolve, reject) => {
      if (closed) return reject(closed)
      let held: Driver | undefined
      const finish = () => {
        clearTimeout(timer)
        held?.connection.stream.off("data", hear)
        return underWay.delete(fail)
      }
      // The pool would hand a silent connection to the next caller.
      const fail = (reason: unknown) => {
        if (finish()) void held?.end()
        reject(reason)
      }
      const hear = () => {
        timer.refresh()
        onHeard?.()
      }
      const timer = setTimeout(() => {
        fail(new Error(`${held ? "the server was silent" : "no connection was to be had"} for ${timeoutMillis} ms`))
      }, timeoutMillis)
      underWay.add(fail)

      const workOn = async (driver: Driver) => {
        if (!underWay.has(fail)) return
        held = driver
        timer.refresh()
        driver.connection.stream.on("data", hear)
        const result = await work(driver)
        finish()
        resolve(result)
      }

      // Never interrupted, since a reservation that is given up loses its connection to the pool for good.
      client.reserve.pipe(
        Effect.flatMap((reserved) => Effect.promise(() => workOn(Reflect.get(reserved, "pg")).catch(fail))),
        Effect.scoped,
        Effect.catchAll(({ cause }) => Effect.sync(() => fail(cause))),
        Effect.runFork
      )
    })

  // The settings are inherited and not copied, since the password is not enumerable.
  const another = (): Promise<Driver> =>
    use(async ({ constructor: Client, connectionParameters }) =>
      Reflect.construct(Client, [
        Object.create(connectionParameters, { stream: { value: Reflect.get(client.config, "stream") } })
      ])
    )

  const close = () =>
    void setTimeout(() => {
      closed = new Error("the store was closed before the server answered")
      for (const fail of underWay) fail(closed)
    }, closingMillis).unref()

  return { use, another, close }
}
