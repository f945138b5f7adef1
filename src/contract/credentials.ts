export const MASK = "[redacted]"

const SECRET_WORD =
  "pass(?:word|wd|phrase)|pwd|secret|token|credentials?|signature|(?:api|access|account|private|secret|subscription)[-_ ]?key"
/** A model needs these tokens to ask for more, and they open nothing. */
const NOT_A_CURSOR = "(?<!(?:page|next|continuation|pagination|sync|cursor|unexpected)[-_ ]?token)"
const SECRET_NAME = `(?:${SECRET_WORD})${NOT_A_CURSOR}`
const SECRET_FIELD = new RegExp(`(?:${SECRET_NAME}|authorization|cookies?|^pass|^auth)$`, "i")

/** After a colon there may as well be a sentence, as in "password: too short". */
const NOT_WORDS = `(?!(?:${[
  "expected|expired|invalid|missing|required|revoked|undefined|null|none|mismatch|incorrect|wrong",
  "must|should|cannot|could|does|please|this|that|your"
].join("|")})(?![\\w-]))`

const afterName = (name: string, value: string): RegExp => new RegExp(`(${name})${value}`, "gi")

/** Each keeps its first group and masks the rest. None can rescan a long run of text from many starts. */
const PLACES: ReadonlyArray<RegExp> = [
  // A URL's user and password, also where the password has a character that should have been escaped.
  /(:\/\/)(?:[^\s/:@"[]*:(?!\d+[/?#"])(?:[^\s/"]+|[^\s@"]{1,256})|[^\s/?#"]+)(?=@)/g,
  /(:)[^\s:]{1,256}(?=@(?:tcp|unix)\()/g,
  /(jdbc:oracle:\w+:)[^\s@]{1,256}(?=@)/g,
  /(hooks\.slack\.com\/services\/|discord(?:app)?\.com\/api\/webhooks\/|api\.telegram\.org\/bot)[\w/:-]+/g,
  /(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\s\S]*?(?=-----END|$)/g,
  /([?&](?:key|sig|auth|pass|appid|jwt|code(?==[^\s&]{20}))=)[^\s"'&#]+/gi,
  afterName(
    String.raw`(?:${SECRET_NAME}|authorization|cookie)\\?["']? ?(?:=>|[:=]) ?(\\?["'])`,
    String.raw`[\s\S]*?(?=(?<!\\)\2|$)`
  ),
  // A card's authorization code is short, and has no scheme before it.
  /(authorization ?[:=] ?)(?:(?:Bearer|Basic|Token|Bot|ApiKey) [^\s"',]+|[^\s"',]{20,})/gi,
  /(cookie: ?)[\w.-]{1,64}=(?:[^\s"';]|; )+/gi,
  afterName(`${SECRET_NAME} ?= ?`, String.raw`(?:\{[^}]{1,256}\}|(?!\\?["'>])[^\s"'&;]+)`),
  afterName(`${SECRET_NAME}(?: provided)?: ?`, String.raw`${NOT_WORDS}[^\s"'&;,]{4,}`),
  /(\bBearer )(?!auth(?:entication|orization)\b|credentials?\b|required\b)[\w.~+/=-]{8,}/gi,
  /(\bBasic )(?![A-Z]?[a-z]+\b)[A-Za-z\d+/]{8,}={0,2}(?![\w-])/g
]

const KEY_SHAPES = new RegExp(
  `(?<![\\w-])(?:${[
    String.raw`(?:sk|xai|pplx|nvapi|glpat)-(?=[\w-]{0,40}[A-Za-z\d]{12})[\w-]{16,}`,
    String.raw`[sr]k_(?:live|test)_\w{8,}`,
    String.raw`(?:gh[pousr]|github_pat|whsec|gsk|hf|npm|shpat)_(?=\w{0,40}[A-Z\d])\w{20,}`,
    String.raw`xox[a-z]-[\w-]{10,}`,
    String.raw`(?:AKIA|ASIA)[A-Z\d]{16}\b`,
    String.raw`(?:AIza|ya29\.|SG\.)[\w.-]{20,}`,
    String.raw`eyJ[\w-]{8,}\.[\w.-]+`
  ].join("|")})`,
  "g"
)

/** Masks what is a credential by its place or its issuer's prefix. Ids, hashes and order numbers stay. */
export const maskCredentials = (text: string): string =>
  PLACES.reduce((safe, place) => safe.replace(place, `$1${MASK}`), text).replace(KEY_SHAPES, MASK)

export const namesCredential = (field: string): boolean => SECRET_FIELD.test(field)
