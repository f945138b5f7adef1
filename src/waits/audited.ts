import type { AuditedCall } from "../contract/AuditRecord.js"

// In an audit record, every answer to a call says why it was not taken, but for the one that was or may yet be.

type Answers = NonNullable<AuditedCall["answers"]>

const BEHIND = "another answer came first"

const isStanding = ({ refused }: Answers[number]): boolean => refused === undefined

export const withAnswer = (answers: Answers = [], answer: Answers[number]): Answers => [
  ...answers,
  answers.some(isStanding) ? { ...answer, refused: BEHIND } : answer
]

export const withRefusal = (answers: Answers = [], reason: string): Answers => {
  const standing = answers.findIndex(isStanding)
  return answers.map((answer, place) => {
    if (place === standing) return { ...answer, refused: reason }
    return place === standing + 1 ? { ...answer, refused: undefined } : answer
  })
}
