import * as FastCheck from "effect/FastCheck"
import { type Dice, diceOf } from "../random.js"

export interface Source extends Dice {
  readonly draw: <A>(arbitrary: FastCheck.Arbitrary<A>) => FastCheck.Value<A>
}

/** A filter that nothing passes would draw for ever. */
const MAX_DRAWS = 50_000

const sourceOf = (random: FastCheck.Random, bias: number | undefined): Source => ({
  ...diceOf(() => random.nextDouble()),
  draw: (arbitrary) => {
    let draws = 0
    const counted = new Proxy(random, {
      get: (target, name) => {
        if (++draws > MAX_DRAWS) throw new Error("its filter lets no generated value through")
        return Reflect.get(target, name)
      }
    })
    return arbitrary.generate(counted, bias)
  }
})

/** An Arbitrary from plain functions: one draws a sketch, one shows it as a value, and one gives smaller sketches. */
export class Drawn<Sketch, A> extends FastCheck.Arbitrary<A> {
  constructor(
    readonly sketch: (source: Source) => Sketch,
    readonly show: (sketch: Sketch) => A,
    readonly smaller: (sketch: Sketch, value: A) => Iterable<Sketch> = () => []
  ) {
    super()
  }

  generate(random: FastCheck.Random, bias: number | undefined): FastCheck.Value<A> {
    return this.#valueOf(this.sketch(sourceOf(random, bias)))
  }

  canShrinkWithoutContext(_: unknown): _ is A {
    return false
  }

  shrink(value: A, sketch: unknown): FastCheck.Stream<FastCheck.Value<A>> {
    return FastCheck.stream(this.#valuesOf(this.smaller(sketch as Sketch, value)))
  }

  #valueOf(sketch: Sketch): FastCheck.Value<A> {
    return new FastCheck.Value(this.show(sketch), sketch)
  }

  *#valuesOf(sketches: Iterable<Sketch>): IterableIterator<FastCheck.Value<A>> {
    for (const sketch of sketches) yield this.#valueOf(sketch)
  }
}
