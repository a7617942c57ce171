"""The English words that show who a text is about."""

from books.speakers.schema import Gender
from books.speakers.speech.verbs import ENGLISH
from models.text.rules import word_set


def _by_gender(female: str, male: str, either: str = "") -> dict[str, Gender | None]:
    return {
        **dict.fromkeys(either.split(), None),
        **dict.fromkeys(female.split(), "female"),
        **dict.fromkeys(male.split(), "male"),
    }


TITLES = _by_gender(
    female="mrs miss ms lady dame madam mademoiselle mistress señora señorita signora signorina "
    "doña frau fräulein queen princess duchess countess baroness marquise empress aunt mother "
    "sister grandmother grandma granny widow nurse",
    male="mr master sir lord monsieur señor signor don herr king prince duke count baron earl "
    "marquis viscount emperor squire uncle father brother grandfather grandpa friar",
    either="doctor professor captain colonel general major admiral lieutenant sergeant corporal "
    "commander inspector detective constable officer superintendent sheriff agent judge reverend "
    "parson bishop canon senator governor president mayor cousin",
)
# Other spellings of the same title.
TITLE_SPELLINGS = {
    "mister": "mr", "mistah": "mr", "missus": "mrs", "missis": "mrs", "mme": "madam",
    "madame": "madam",
    "mlle": "mademoiselle", "m": "monsieur", "dr": "doctor", "prof": "professor",
    "capt": "captain", "col": "colonel", "gen": "general", "lt": "lieutenant", "sgt": "sergeant",
    "rev": "reverend", "auntie": "aunt", "aunty": "aunt",
}  # fmt: skip
# A surname follows these, and hardly ever a given name alone.
RANKS = {title for title, gender in TITLES.items() if not gender} - {"cousin"}
MARRIED_TITLES = word_set("mrs madam señora signora frau widow lady")
UNMARRIED_TITLES = word_set("miss mademoiselle señorita signorina fräulein master")
GIVEN_NAME_TITLES = word_set("sir dame don doña king queen prince princess aunt uncle cousin")

KIN = _by_gender(
    female="mother mamma mama ma mom mum mommy mummy wife daughter sister aunt niece grandmother "
    "grandmamma grandma granny stepmother",
    male="father papa pa dad daddy husband son brother uncle nephew grandfather grandpapa grandpa "
    "stepfather",
    either="cousin parent child",
)
PERSON_NOUNS = {
    **{title: gender for title, gender in TITLES.items() if title not in ("mr", "mrs", "ms")},
    **KIN,
    **_by_gender(
        female="woman girl ladyship ma'am maid housemaid housekeeper landlady hostess governess "
        "matron waitress actress lass maiden bride witch nun damsel",
        male="man boy gentleman lordship fellow lad youth chap guy butler footman landlord host "
        "waiter coachman policeman priest vicar rector clergyman monk valet porter postman wizard",
        either="friend companion stranger visitor guest servant voice other speaker neighbour "
        "neighbor teacher driver clerk lawyer soldier sailor farmer cook baby kid person patient",
    ),
}
# These may stand for any character who is present, almost as a pronoun does.
GENERIC_NOUNS = word_set(
    "man woman girl boy lady gentleman child fellow lad youth other voice speaker"
)
# These address someone without naming them, as do the nouns above.
ENDEARMENTS = word_set("dear dearest darling love honey sweetheart dearie")
BEFORE_ADDRESS = ENDEARMENTS | word_set("my your oh o ah poor old young little good sweet own")

PRONOUNS: dict[str, Gender | None] = _by_gender(
    female="she her herself", male="he him his himself", either="i me my myself"
)
DETERMINERS = word_set("the a an this that another his her my their our your")
NAME_PARTICLES = word_set("de du des di da del della la le van von der den st al el")
PREPOSITIONS = word_set(
    "about above across after against along among around at before behind below beneath beside "
    "between beyond by for from in inside into like near of off on onto opposite outside over past "
    "round than through to toward towards under unto up upon with within without"
)
PLACE_NOUNS = word_set(
    "abbey avenue bank bay bridge castle church club college cottage court farm garden gardens "
    "grove hall hill hotel house inn island lane lodge manor park place river road school square "
    "station street terrace town valley"
)
PLACE_PREPOSITIONS = word_set("in at into near")
CLAUSE_OPENERS = word_set(
    "and but or so yet then when while whilst as if though although because since until till that "
    "which where whereupon now here there before after once how why what whether presently at last "
    "suddenly meanwhile however still even only poor old young little"
)
AUXILIARIES = word_set(
    "am is are was were has have had do does did can could may might must shall should will would "
    "didn't wasn't hadn't couldn't wouldn't doesn't don't isn't can't won't 'd 'll 'm 've 're"
)
VERBS = (AUXILIARIES | ENGLISH) | word_set(
    "ate became bent bit blew broke brought built burst came caught chose clung crept cut drank "
    "drew drove dug fell felt flew flung forgot found gave got grew heard held hid hit hung kept "
    "knelt knew laid lay leant leapt led left let lit lost made meant met paid put ran rang read "
    "rode rose sank sat saw sent set shook shot shut slept slid sprang stood stole strode struck "
    "swept swore swung took tore threw understood wept woke won wore wrote looks turns smiles "
    "nods takes stands sits comes gives shakes shrugs"
)
# With a capital, these are still no part of a name.
NOT_NAMES = (
    (PREPOSITIONS | CLAUSE_OPENERS | DETERMINERS | BEFORE_ADDRESS | PRONOUNS.keys())
    | (AUXILIARIES - {"will", "may"})
    | word_set(
        "you we they it its us them these those who whom whose yes no not nor never always nothing "
        "something anything everything nobody somebody anybody everybody someone anyone everyone "
        "none all some any each every both either neither one two three such very well too also "
        "just perhaps maybe indeed certainly thus therefore besides again soon later next first "
        "today tomorrow yesterday tonight please thank thanks sorry hello hullo hi hey goodbye "
        "good-bye okay ok aye ay nay alas ha eh hush come go look listen wait stop let tell see "
        "say god heaven heavens christ monday tuesday wednesday thursday friday saturday sunday "
        "january february july september october november december christmas easter chapter "
        "english french german italian american esq jr sr many much more most few other down out "
        "farewell adieu bravo nonsense pardon goodness gracious thee thou ye yea hallo halloa "
        "yeah sure right whatever together sometimes instead somehow somewhere afterwards"
    )
)

# Each name is followed by its other spellings and short forms.
_FEMALE_NAMES = """
abigail abby, ada, agatha, agnes, alexandra alex, alice, amanda mandy, amelia, amy, angela,
anna ann anne annie nan nancy, barbara, beatrice, bertha, bridget, caroline carrie,
catherine katherine katharine kathleen kate katie kitty kit cathy kathy, cecilia cissy sissy,
charlotte lottie, christina christine tina, claire clare, clara, constance connie, cynthia, daisy,
deborah debbie, diana, dora, dorothy dorothea dolly dot, edith, eleanor ellen nell nellie nelly,
elizabeth eliza liz lizzie lizzy beth betsy betty bess bessie, ella, emily, emma, esther, ethel,
eva eve, florence flo, frances fanny, georgiana, gertrude, grace, hannah, harriet hattie,
helen helena, henrietta hetty, irene, isabel isabella bella belle, jane janet jenny, jennifer jen,
jessica jess jessie, joan, josephine jo, judith judy, julia julie, karen, laura, lily, linda, lisa,
louisa louise lou loo, lucy, lydia, mabel, margaret maggie meg peggy madge, maria marie, marian,
martha patty, mary molly polly, matilda tilly, maud, mildred millie, miriam, nina, nora, olivia,
patricia, penelope penny, phoebe, rachel, rebecca becky, rose rosa rosie, ruth, sarah sara sally,
sophia sophie, stella, susan susanna sue susie, sylvia, theresa tess, victoria vicky, violet,
virginia, winifred, adelaide, adele, alison, amber, andrea, audrey, augusta, beverly, blanche,
bonnie, brenda, camilla, carol, cecily, celia, chloe, cora, cordelia, delia, denise, donna, doris,
edna, eileen, elaine, elinor, ellie, elsie, erin, evelyn, fiona, gladys, gloria, gwendolen gwen,
hazel, heather, hermione, hilda, holly, ida, imogen, ingrid, iris, ivy, jacqueline, jean, jill,
joanna, joyce, juliet, june, kelly, kimberly kim, lauren, leah, lena, lilian, lois, madeline,
marianne, marjorie, maya, megan, melanie, melissa, mia, michelle, miranda, monica, muriel, naomi,
natalie, nicole, ophelia, pamela, paula, portia, priscilla, rita, rosalind, rosemary, ruby,
samantha, sandra, sharon, sheila, sibyl sybil, stephanie, ursula, valerie, vanessa, vera, viola,
vivian, wendy, zoe
"""
_MALE_NAMES = """
abraham abe, adam, albert bert bertie, alexander alec, alfred alf, andrew andy, anthony tony,
archibald archie, arthur, benjamin ben, bernard, brian, carl karl, charles charlie charley,
christopher chris, daniel dan danny, david dave davy, donald, douglas, edgar, edmund,
edward ed eddie ned ted teddy, eric, ernest, eugene, francis frank, frederick fred freddie freddy,
geoffrey jeffrey jeff, george, gerald jerry, gregory greg, harold, henry harry hal hank, herbert,
horace, howard, hugh, ian, isaac, ivan, jacob jake, james jim jimmy jamie jem, jason,
john jack johnny, jonathan, joseph joe, joshua josh, kevin, lawrence laurence larry, leonard leo,
lewis louis, luke, mark, martin, matthew matt, maurice, michael mike mick, nathaniel nathan nat,
nicholas nick, noah, oliver, oscar, patrick, paul, peter pete, philip phil, ralph, raymond ray,
reginald reggie, richard dick rick, robert bob bobby rob, roger, ronald ron, samuel sam sammy,
simon, stephen steven steve, theodore theo, thomas tom tommy, timothy tim, tobias toby, victor,
walter, william will bill billy willie, aaron, adrian, alan allan, algernon algy, angus, arnold,
augustus, barry, basil, brandon, bruce, caleb, cecil, clarence, claude, clive, colin, conrad, craig,
cyril, dennis, derek, duncan, dylan, edwin, eli, elijah, ethan, felix, ferdinand, gabriel, gary,
gilbert, giles, godfrey, gordon, graham, guy, hector, hugo, humphrey, jasper, jeremy, jerome, joel,
julian, justin, keith, kenneth ken, kyle, liam, lionel, malcolm, marcus, max, miles, neil, nigel,
norman, owen, percy, rupert, russell, ryan, scott, sean, sebastian, seth, sidney, silas, stanley,
stuart, todd, trevor, tyler, vincent, wayne, wilfred, zachary zach
"""
GIVEN_NAMES = _by_gender(_FEMALE_NAMES.replace(",", " "), _MALE_NAMES.replace(",", " "))
FULL_FORMS = {
    name: forms[0]
    for forms in map(str.split, f"{_FEMALE_NAMES},{_MALE_NAMES}".split(","))
    for name in forms
}
