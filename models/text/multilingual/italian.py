import re

from num2words import num2words

from models.text.multilingual.language import Around, Gender, Language, Noun, phrases, saints
from models.text.rules import table, word_set


class Italian(Language):
    units = table(
        "km chilometro, m metro, cm centimetro, mm millimetro, µm micrometro, nm nanometro, "
        "kg chilogrammo, g grammo, hg ettogrammo, mg milligrammo, t tonnellata*, l litro, L litro, "
        "hl ettolitro, dl decilitro, cl centilitro, ml millilitro, ha ettaro, "
        "mq metro quadrato/metri quadrati, h ora*, min minuto, s secondo, sec secondo, "
        "ms millisecondo, W watt, kW chilowatt, MW megawatt, kWh chilowattora/chilowattora, "
        "V volt, mV millivolt, A ampere/ampere, Hz hertz, kHz chilohertz, MHz megahertz, "
        "GHz gigahertz, KB kilobyte/kilobyte, MB megabyte/megabyte, GB gigabyte/gigabyte, "
        "TB terabyte/terabyte, kcal chilocaloria*, dB decibel, ft piede, lb libbra*, "
        "mph miglio orario/miglia orarie, % per cento/per cento, ‰ per mille/per mille, ° grado, "
        "°C grado Celsius, °F grado Fahrenheit, °K kelvin, gr grammo, lt litro, "
        "mc metro cubo/metri cubi, cc centimetro cubo/centimetri cubi, "
        "kmq chilometro quadrato/chilometri quadrati"
    )
    currencies = table(
        "EUR euro/euro, USD dollaro, CAD dollaro canadese/dollari canadesi, GBP sterlina*, "
        "JPY yen, CHF franco svizzero/franchi svizzeri, ITL lira*, RUB rublo, INR rupia*, "
        "BRL real, KRW won, CNY yuan, MXN peso/pesos"
    )
    cents = table("other centesimo, GBP penny, RUB copeco/copechi")
    signs = table("Lit. ITL, L. ITL, ₤ ITL")
    symbols = table(
        "& e, + più, = uguale, × per, % per cento, § paragrafo, §§ paragrafi, © copyright, "
        "@ chiocciola, ± più o meno"
    )
    titles = table(
        "Sig. signor, Sig.ra signora, Sig.na signorina, Sigg. signori, Dott. dottor, Dr. dottor, "
        "Dott.ssa dottoressa, Prof. professor, Prof.ssa professoressa, Avv. avvocato, "
        "Ing. ingegner, Arch. architetto, Rag. ragionier, Geom. geometra, On. onorevole, "
        "Sen. senatore, Gen. generale, Cav. cavalier, Mons. monsignor, Egr. egregio, Mr. mister, "
        "Dr.ssa dottoressa, Comm. commendator, Col. colonnello, Ten. tenente, Magg. maggiore, "
        "Card. cardinale, Rev. reverendo, Gent.mo gentilissimo, Gent.ma gentilissima, "
        "Ill.mo illustrissimo, Ill.ma illustrissima, F.lli fratelli"
    )
    before_numbers = table(
        "n. numero, n° numero, nº numero, nr. numero, № numero, p. pagina, pp. pagine, "
        "pag. pagina, pagg. pagine, cap. capitolo, vol. volume, art. articolo, fig. figura, "
        "tel. telefono, sec. secolo, secc. secoli, artt. articoli, voll. volumi, "
        "capp. capitoli, figg. figure, nn. numeri, vv. versi, tab. tabella, tav. tavola, "
        "par. paragrafo, fasc. fascicolo"
    )
    mid_sentence = phrases(
        "p._es. per esempio, es. esempio, ca. circa, cfr. confronta, P.zza piazza, C.so corso, "
        "V.le viale, N._B. nota bene, P._S. post scriptum, vs. versus, Spett.le spettabile, "
        "Spett. spettabile, P.za piazza, p.zza piazza, p.za piazza, c.so corso, v.le viale, "
        "trad. traduzione, c.d. cosiddetto"
    )
    anywhere = phrases(
        "ecc. eccetera, etc. eccetera, a._C. avanti Cristo, d._C. dopo Cristo, ed. edizione, "
        "ibid. ibidem, op._cit. opera citata, e_segg. e seguenti, e_sgg. e seguenti, "
        "mln milione/milioni, mld miliardo/miliardi"
    ) | saints(
        {
            "San": "Pietro Paolo Marco Giovanni Francesco Giuseppe Lorenzo Giorgio Michele Carlo",
            "Santa": "Maria Croce Chiara Caterina Lucia Teresa Rita",
            "Sant'": "Antonio Agostino Ambrogio Andrea Angelo Anna",
            "Santo": "Stefano Spirito",
        }
    )
    months = (
        *("gennaio", "febbraio", "marzo", "aprile", "maggio", "giugno", "luglio", "agosto"),
        *("settembre", "ottobre", "novembre", "dicembre"),
    )
    short_months = table(
        "gen gennaio, feb febbraio, mar marzo, apr aprile, mag maggio, giu giugno, lug luglio, "
        "ago agosto, set settembre, sett settembre, ott ottobre, nov novembre, dic dicembre"
    )
    ordinal_suffixes = table(
        "º masculine, o masculine, mo masculine, esimo masculine, ª feminine, a feminine, "
        "ma feminine, esima feminine, ^ feminine"
    )
    scales = word_set("milione milioni miliardo miliardi")
    articles = word_set(
        "il lo la l i gli le un una del dello della dell al allo alla all nel nella nell dal dalla "
        "dall sul sulla suo sua"
    )
    small_words = articles | word_set(
        "di a da in con su per tra fra e ed o che è sono era ma non si come più meno poi quando "
        "lui lei io dopo contro"
    )
    labels = word_set(
        "capitolo libro parte atto scena tomo volume sezione canto lettera articolo titolo "
        "appendice tavola figura anno salmo episodio giornata secolo secoli"
    )
    centuries = word_set("secolo secoli sec")
    ranked = word_set("piano posto edizione volta grado giorno premio anniversario classe")
    before_years = word_set("nel dal anno anni")
    male_rulers = word_set(
        "carlo filippo ferdinando enrico luigi giovanni pietro paolo pio leone benedetto clemente "
        "gregorio giorgio edoardo guglielmo federico nicola alessandro giulio sisto napoleone "
        "umberto emanuele francesco cosimo bonifacio innocenzo urbano riccardo ramses"
    )
    female_rulers = word_set("elisabetta isabella giovanna maria caterina anna cleopatra")
    between = word_set("tra fra")
    at_time = word_set("alle le ore dalle all")
    feminine_endings = "a|[zs]ione|tà|tù|trice"
    feminine = word_set("notte parte classe mano madre volte nave legge chiave voce luce serie ore")
    masculine = word_set("problema tema sistema programma pianeta poema clima papa poeta")
    plural_endings = ("i", "e")

    comma, point, minus, conjunction = "virgola", "punto", "meno", "e"
    of, to, per, before_cents = "di", "a", "al", "e"
    afternoon = " (?:di sera|del pomeriggio)"
    square, cubic, clock_word = "quadrato", "cubo", "h"
    time_marks, telephone = ":.,", "telefono"
    whole_decimals = 3

    def cardinal(self, number: int, gender: Gender | None = None) -> str:
        if number == 1 and gender:
            return "una" if gender == "feminine" else "un"
        return re.sub(r"(?<=\w)tre\b", "tré", _written_out(number, "cardinal").replace(",", ""))

    def count(self, number: int, around: Around, gender: Gender | None = None) -> str:
        words = super().count(number, around, gender)
        if re.fullmatch("anni|giorni|uomini|milioni|miliardi", around.following):
            return re.sub("(?<=[nt])tuno$", "tun", words)
        return "uno" if words == "un" and re.match("s[^aeiou]|z|gn|ps", around.following) else words

    def ordinal(self, number: int, gender: Gender = "masculine") -> str:
        words = _written_out(number, "ordinal").removeprefix("un ")
        words = words.replace("diecesimo", "decimo")
        return f"{words[:-1]}a" if gender == "feminine" else words

    def denominator(self, number: int) -> Noun:
        one = "mezzo" if number == 2 else self.ordinal(number)
        return Noun(one, self.plural(one), "masculine")

    def plural(self, word: str) -> str:
        return re.sub("a$", "e", re.sub("[oe]$", "i", word))

    def time(self, hour: int, minutes: int, half_of_day: str) -> str:
        part = {"a": " del mattino", "p": " di sera" if hour % 12 >= 6 else " del pomeriggio"}
        rest = f" e {self.cardinal(minutes)}" if minutes else ""
        return self.cardinal(hour, "feminine") + rest + part.get(half_of_day, "")

    def regnal(self, number: int, gender: Gender, around: Around) -> str:
        return self.ordinal(number, gender)

    def labelled(self, label: str, number: int) -> str:
        return self.ordinal(number, self.gender_of(label) or "masculine")

    def joined(self, number: str, noun: str) -> str:
        return f"un'{noun}" if number == "una" and noun[0] in "aeiou" else f"{number} {noun}"

    def rate(self, unit: str) -> str:
        return f"all'{unit}" if unit[0] in "aeiou" else super().rate(unit)


def _written_out(number: int, kind: str) -> str:
    """Correct num2words, which drops a letter of "diciotto" after the hundreds, as in 1918."""
    return str(num2words(number, lang="it", to=kind)).replace("dicott", "diciott")
