import re

from num2words import num2words

from models.text.multilingual.language import Around, Gender, Language, Noun, phrases
from models.text.rules import table, word_set

_PARTS = table("2 demi, 3 tiers, 4 quart")


class French(Language):
    units = table(
        "km kilomètre, m mètre, cm centimètre, mm millimètre, µm micromètre, nm nanomètre, "
        "kg kilogramme, g gramme, mg milligramme, t tonne*, l litre, L litre, hl hectolitre, "
        "dl décilitre, cl centilitre, ml millilitre, ha hectare, h heure*, min minute*, "
        "mn minute*, s seconde*, sec seconde*, ms milliseconde*, W watt, kW kilowatt, MW mégawatt, "
        "kWh kilowattheure, V volt, mV millivolt, A ampère, Hz hertz, kHz kilohertz, "
        "MHz mégahertz, GHz gigahertz, Ko kilooctet, Mo mégaoctet, Go gigaoctet, To téraoctet, "
        "kcal kilocalorie*, dB décibel, ch cheval/chevaux, ft pied, lb livre*, mph mile par heure, "
        "% pour cent/pour cent, ‰ pour mille/pour mille, ° degré, °C degré Celsius, "
        "°F degré Fahrenheit, °K kelvin"
    )
    currencies = table(
        "EUR euro, USD dollar, CAD dollar canadien/dollars canadiens, GBP livre*, JPY yen, "
        "CHF franc suisse/francs suisses, FRF franc, RUB rouble, INR roupie*, BRL réal/réaux, "
        "KRW won, CNY yuan, MXN peso"
    )
    cents = table("other centime, USD cent, CAD cent, GBP penny/pence, RUB kopeck")
    signs = table("F FRF, FF FRF, fr. FRF, fr FRF, frs FRF")
    symbols = table(
        "& et, + plus, = égale, × fois, % pour cent, § paragraphe, §§ paragraphes, © copyright, "
        "@ arobase, ± plus ou moins"
    )
    titles = table(
        "M. Monsieur, MM. Messieurs, Mme Madame, Mmes Mesdames, Mlle Mademoiselle, "
        "Mlles Mesdemoiselles, Melle Mademoiselle, Dr Docteur, Drs Docteurs, Dre Docteure, "
        "Dres Docteures, Pr Professeur, Prof. Professeur, Me Maître, Mgr Monseigneur, St Saint, "
        "Ste Sainte, Sts Saints, Cdt Commandant, Lt Lieutenant, Mr Mister, Mrs Missus, Vve Veuve"
    )
    before_numbers = table(
        "n° numéro, nº numéro, no. numéro, n°s numéros, № numéro, p. page, pp. pages, t. tome, "
        "vol. volume, chap. chapitre, ch. chapitre, art. article, fig. figure, tél. téléphone"
    )
    mid_sentence = phrases(
        "c.-à-d. c'est-à-dire, c-à-d c'est-à-dire, p._ex. par exemple, cf. confer, env. environ, "
        "av. avenue, bd boulevard, boul. boulevard, N._B. nota bene, P.-S. post-scriptum, "
        "vs versus, R._P. Révérend Père"
    )
    anywhere = phrases(
        "etc. et cetera, av._J.-C. avant Jésus-Christ, apr._J.-C. après Jésus-Christ, "
        "ap._J.-C. après Jésus-Christ, J.-C. Jésus-Christ, s._v._p. s'il vous plaît, "
        "Cie compagnie, Co. compagnie, ibid. ibidem, éd. édition"
    )
    months = (
        *("janvier", "février", "mars", "avril", "mai", "juin", "juillet", "août", "septembre"),
        *("octobre", "novembre", "décembre"),
    )
    short_months = table(
        "janv janvier, févr février, fév février, avr avril, juil juillet, sept septembre, "
        "oct octobre, nov novembre, déc décembre"
    )
    ordinal_suffixes = table(
        "er masculine, ier masculine, ers masculine s, re feminine, ère feminine, ere feminine, "
        "res feminine s, ères feminine s, e masculine, è masculine, ème masculine, eme masculine, "
        "ième masculine, me masculine, es masculine s, èmes masculine s, nd masculine, "
        "nde feminine, de feminine, d masculine, º masculine"
    )
    scales = word_set("million millions milliard milliards billion billions")
    articles = word_set("le la les l un une du des au aux son sa ses mon ma ce cette leur notre")
    small_words = articles | word_set(
        "de d à en et ou sur sous par pour dans avec sans que qui il elle ils elles on je nous "
        "vous est sont mais puis ne se y plus moins contre entre vers c alors quand après"
    )
    labels = word_set(
        "chapitre livre partie acte scène tome volume section chant lettre article titre annexe "
        "planche figure an psaume épisode numéro page"
    )
    centuries = word_set("siècle siècles")
    before_years = word_set("en an année années")
    male_rulers = word_set(
        "louis charles henri françois philippe napoléon jean paul pie léon benoît clément grégoire "
        "george georges édouard guillaume frédéric pierre nicolas alexandre jacques richard albert "
        "léopold ramsès innocent urbain joseph ferdinand mehmet"
    )
    female_rulers = word_set("élisabeth elizabeth catherine marie isabelle anne jeanne cléopâtre")
    between = word_set("entre")
    at_time = word_set("à vers dès")
    feminine_endings = (
        "(?:[stx]ion|té|tié|ée|ie|ure|tte|lle|[ae]nce|ine|ère|ise|[au]de|sse|nne|ue)s?"
    )
    feminine = word_set(
        "page femme heure minute seconde nuit fois maison chose livre tonne place chambre lettre "
        "table porte pièce ville voix main part guerre classe ligne marche tasse pomme dame île "
        "goutte victime œuvre étoile école langue mort sœur fleur dent clé boîte carte scène"
    )
    masculine = word_set("musée lycée côté été comité député traité père frère mille incendie")
    plural_endings = ("s", "x")

    comma, point, minus, conjunction = "virgule", "point", "moins", "et"
    of, to, per, before_cents = "de", "à", "par", ""
    afternoon = " (?:du soir|de l['’]après)"
    square, cubic, clock_word = "carré", "cube", "h|heures?"
    telephone = "téléphone"
    whole_decimals = 3

    def cardinal(self, number: int, gender: Gender | None = None) -> str:
        words = str(num2words(number, lang="fr"))
        return re.sub(r"\bun$", "une", words) if gender == "feminine" else words

    def ordinal(self, number: int, gender: Gender = "masculine") -> str:
        if number == 1:
            return "première" if gender == "feminine" else "premier"
        words = str(num2words(number, lang="fr", to="ordinal")).removeprefix("un ")
        return re.sub("(vingt|cent|ion|iard)sième", r"\1ième", words)

    def suffixed(self, number: int, suffix: str, around: Around) -> str:
        if number == 2 and suffix in ("nd", "nde", "d", "de"):
            return "seconde" if suffix.endswith("e") else "second"
        return super().suffixed(number, suffix, around)

    def denominator(self, number: int) -> Noun:
        one = _PARTS.get(str(number)) or self.ordinal(number)
        return Noun(one, self.plural(one), "masculine")

    def plural(self, word: str) -> str:
        return word if word.endswith(("s", "x", "z")) else f"{word}s"

    def is_plural(self, amount: float) -> bool:
        return amount >= 2

    def time(self, hour: int, minutes: int, half_of_day: str) -> str:
        hours = f"{self.cardinal(hour, 'feminine')} heure{'s' * (hour > 1)}"
        part = {"a": " du matin", "p": " du soir" if hour % 12 >= 6 else " de l'après-midi"}
        rest = f" {self.cardinal(minutes, 'feminine')}" if minutes else ""
        return hours + rest + part.get(half_of_day, "")

    def regnal(self, number: int, gender: Gender, around: Around) -> str:
        return self.ordinal(1, gender) if number == 1 else self.cardinal(number)

    def labelled(self, label: str, number: int) -> str:
        is_first = number == 1 and label in ("chapitre", "livre", "acte", "tome", "chant")
        return "premier" if is_first else self.cardinal(number)

    def half(self, gender: Gender) -> str:
        return "une demi" if gender == "feminine" else "un demi"

    def mixed(self, whole: str, numerator: int, denominator: int, gender: Gender) -> str:
        if (numerator, denominator) == (1, 2):
            return f"{whole} et demi{'e' * (gender == 'feminine')}"
        return super().mixed(whole, numerator, denominator, gender)

    def with_of(self, noun: str) -> str:
        return f"d'{noun}" if re.match("[aeéêiîou]|h(?:e[uc]|ab|om|is)", noun) else f"de {noun}"
