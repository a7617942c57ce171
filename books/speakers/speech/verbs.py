"""The verbs that report speech, in the forms that a narrator uses."""

import re
from functools import cache

from models.text.rules import word_set

# These suggest that the last speaker goes on, or that another one takes over.
CONTINUING = word_set(
    "added adds continued continues pursued resumed proceeded concluded finished went goes"
)
REPLYING = word_set(
    "replied replies answered answers returned rejoined retorted responded agreed assented "
    "countered objected protested interrupted interposed echoed admitted conceded acquiesced"
)
ASKING = word_set("asked asks inquired enquired demanded queried questioned")
THINKING = word_set("thought thinks reflected mused wondered pondered")
ENGLISH = (CONTINUING | REPLYING | ASKING | THINKING) | word_set(
    "said says say cried cries exclaimed exclaims whispered whispers shouted shouts murmured "
    "murmurs muttered mutters called calls told tells yelled yells snapped snaps observed remarked "
    "repeated repeats began begins explained explains suggested suggests declared insisted insists "
    "announced urged pleaded begged sighed sighs laughed laughs sobbed screamed shrieked roared "
    "growled grumbled groaned moaned gasped panted stammered stuttered faltered ventured persisted "
    "commented confessed confided corrected offered promised warned ordered commanded advised "
    "argued asserted assured affirmed bawled bellowed barked breathed chuckled coaxed complained "
    "drawled ejaculated entreated expostulated giggled grunted hissed implored interjected jeered "
    "mumbled piped prompted quoth reiterated remonstrated scoffed scolded snarled sneered snorted "
    "spluttered squeaked teased thundered wailed whimpered whined blurted croaked lied noted "
    "proposed reminded stated volunteered informed intoned lamented sang spoke chimed hazarded "
    "apologised apologized amended confirmed reasoned recalled screeched squealed rasped howled"
)

_REPORTING = {
    "de": "sagte sagt fragte fragt rief ruft antwortete erwiderte entgegnete meinte flüsterte "
    "murmelte schrie dachte sprach brummte seufzte versetzte bemerkte erklärte wiederholte",
    "es": "dijo dije dice decía dijeron preguntó pregunté pregunta respondió respondí responde "
    "contestó contesté exclamó exclamé gritó grité replicó repliqué repuso añadió agregó murmuró "
    "susurró pensó pensé explicó insistió continuó prosiguió interrumpió observó comentó repitió "
    "suspiró ordenó advirtió afirmó aseguró inquirió concluyó protestó suplicó balbuceó",
    "fr": "dit dis dirent disait disaient fit fis répondit répondis répond répondait demanda "
    "demandai demandait reprit repris reprend reprenait répliqua répliquai ajouta ajoutai ajoutait "
    "écria écriai écrie écriait écrièrent cria criait murmura murmurai murmurait répéta répétait "
    "pensa pensai pensait songea continua poursuivit interrompit exclama observa déclara soupira "
    "chuchota balbutia hurla lança souffla gronda grommela riposta repartit insista expliqua "
    "objecta protesta conclut avoua annonça ordonna supplia affirma interrogea rétorqua gémit",
    "it": "disse dissi diceva dissero chiese chiesi domandò domandai rispose risposi rispondeva "
    "esclamò esclamai gridò gridai gridava replicò ribatté aggiunse soggiunse mormorò sussurrò "
    "pensò pensai riprese continuò proseguì interruppe osservò spiegò ripeté sospirò urlò ordinò "
    "borbottò balbettò concluse insistette protestò",
    "pt": "disse dizia disseram perguntou perguntei respondeu respondi exclamou exclamei gritou "
    "gritei replicou retorquiu redarguiu acrescentou murmurou sussurrou pensou pensei continuou "
    "prosseguiu interrompeu observou explicou repetiu suspirou indagou insistiu acudiu atalhou "
    "concluiu bradou ordenou comentou protestou balbuciou",
}
# The pronouns that may come between the speech and its verb, as in "lui dit-elle".
_CLITICS = {
    "es": r"(?:(?:le|les|me|se|nos) )?",
    "fr": r"(?:(?:lui|leur|me|se|nous) |[sml]['’])?",
    "it": r"(?:(?:gli|le|mi|si|ci|lo|la) |l['’])?",
    "pt": r"(?:(?:lhe|me|se) )?",
}


@cache
def reporting_verb(language: str) -> str:
    """Return a regular expression for a verb of speech. Unknown languages get the English one."""
    verbs = word_set(_REPORTING[language]) if language in _REPORTING else ENGLISH - {"went", "goes"}
    choices = [re.escape(verb) for verb in sorted(verbs)]
    if language == "fr":
        # Any verb in the past historic, before its pronoun. The future ends in "ra".
        choices.append(r"\w{2,20}[^\Wr]a(?=-t-(?:il|elle))")
    if language not in _REPORTING:
        choices.append("(?:went|goes) on")
    return rf"{_CLITICS.get(language, '')}(?:{'|'.join(choices)})\b(?!-on\b)"
