import re

from num2words import num2words

from models.text.multilingual.language import (
    Gender,
    Language,
    Noun,
    compound_ordinal,
    phrases,
    saints,
)
from models.text.rules import table, word_set

_ORDINALS = table(
    "1 primeiro, 2 segundo, 3 terceiro, 4 quarto, 5 quinto, 6 sexto, 7 sétimo, 8 oitavo, 9 nono, "
    "10 décimo, 20 vigésimo, 30 trigésimo, 40 quadragésimo, 50 quinquagésimo, 60 sexagésimo, "
    "70 septuagésimo, 80 octogésimo, 90 nonagésimo, 100 centésimo, 200 ducentésimo, "
    "300 trecentésimo, 400 quadringentésimo, 500 quingentésimo, 600 sexcentésimo, "
    "700 septingentésimo, 800 octingentésimo, 900 nongentésimo"
)
_FEMININE = table("um uma, dois duas")


class Portuguese(Language):
    """This is the Portuguese of Brazil, which Kokoro speaks."""

    units = table(
        "km quilômetro, m metro, cm centímetro, mm milímetro, µm micrômetro, nm nanômetro, "
        "kg quilograma, g grama, mg miligrama, t tonelada*, l litro, L litro, hl hectolitro, "
        "dl decilitro, cl centilitro, ml mililitro, ha hectare, h hora*, min minuto, s segundo, "
        "seg segundo, ms milissegundo, W watt, kW quilowatt, MW megawatt, kWh quilowatt hora, "
        "V volt, mV milivolt, A ampere, Hz hertz, kHz quilohertz, MHz megahertz, GHz gigahertz, "
        "KB kilobyte, MB megabyte, GB gigabyte, TB terabyte, kcal quilocaloria*, "
        "dB decibel/decibéis, ft pé, lb libra*, mph milha por hora*, % por cento/por cento, "
        "‰ por mil/por mil, ° grau, °C grau Celsius, °F grau Fahrenheit, °K kelvin"
    )
    currencies = table(
        "EUR euro, USD dólar/dólares, CAD dólar canadense/dólares canadenses, GBP libra*, "
        "JPY iene, CHF franco suíço/francos suíços, RUB rublo, INR rupia*, BRL real/reais, "
        "KRW won, CNY yuan, MXN peso, BRC cruzeiro"
    )
    cents = table("other centavo, GBP pêni/pence")
    signs = table("Cr$ BRC")
    symbols = table(
        "& e, + mais, = igual a, × vezes, % por cento, § parágrafo, §§ parágrafos, © copyright, "
        "@ arroba, ± mais ou menos"
    )
    titles = table(
        "Sr. senhor, Sra. senhora, Sr.ª senhora, Srta. senhorita, Srs. senhores, Dr. doutor, "
        "Dra. doutora, Dr.ª doutora, Prof. professor, Profa. professora, Prof.ª professora, "
        "Eng. engenheiro, Pe. padre, Sto. santo, Sta. santa, Exmo. excelentíssimo, "
        "Exma. excelentíssima, Gen. general, Cel. coronel, D. dom, Dª dona, D.ª dona, Mr. mister"
    )
    before_numbers = table(
        "n.º número, nº número, n° número, № número, p. página, pp. páginas, pág. página, "
        "págs. páginas, cap. capítulo, vol. volume, art. artigo, fig. figura, tel. telefone, "
        "séc. século"
    )
    mid_sentence = phrases(
        "p._ex. por exemplo, aprox. aproximadamente, av. avenida, cf. confira, vs. versus, "
        "obs. observação, apto. apartamento, P._S. pós-escrito"
    )
    anywhere = phrases(
        "etc. et cetera, a._C. antes de Cristo, d._C. depois de Cristo, Cia. companhia, "
        "Ltda. limitada, V._Exa. Vossa Excelência, V._Ex.ª Vossa Excelência, ed. edição"
    ) | saints({"São": "Paulo Pedro João José Francisco Miguel Jorge Bento Sebastião Vicente Tomé"})
    months = (
        *("janeiro", "fevereiro", "março", "abril", "maio", "junho", "julho", "agosto"),
        *("setembro", "outubro", "novembro", "dezembro"),
    )
    short_months = table(
        "jan janeiro, fev fevereiro, abr abril, jun junho, jul julho, ago agosto, set setembro, "
        "out outubro, nov novembro, dez dezembro"
    )
    ordinal_suffixes = table(
        "º masculine, o masculine, ª feminine, a feminine, os masculine s, as feminine s"
    )
    scales = word_set("milhão milhões bilhão bilhões trilhão trilhões bilião biliões")
    articles = word_set("o a os as do da dos das no na ao à um uma seu sua pelo pela")
    small_words = articles | word_set(
        "de em e ou por para com sem que se é são era foi mas como mais menos entre até desde "
        "sobre contra não eu ele ela quando depois havia está cada"
    )
    labels = word_set(
        "capítulo livro parte ato acto cena tomo volume seção canto carta artigo título anexo "
        "figura ano salmo episódio número página século séculos"
    )
    centuries = word_set("século séculos")
    ranked = word_set("andar lugar edição vez série ano prêmio prémio")
    before_years = word_set("em ano anos desde")
    male_rulers = word_set(
        "pedro joão manuel afonso sancho fernando filipe felipe carlos henrique luís josé miguel "
        "paulo pio leão bento clemente gregório jorge eduardo guilherme frederico nicolau "
        "alexandre napoleão ricardo francisco ramsés inocêncio urbano"
    )
    female_rulers = word_set("maria isabel elizabeth catarina joana ana cleópatra")
    between = word_set("entre")
    at_time = word_set("às das pelas")
    feminine_endings = "as?|[çs](?:ão|ões)|dades?|ge(?:m|ns)"
    feminine = word_set(
        "mulher noite vez parte classe mão flor lei morte tarde mãe irmã manhã maçã foto chave luz "
        "voz árvore ponte torre série espécie frase fonte"
    )
    masculine = word_set(
        "dia mapa problema tema idioma sistema programa planeta poema clima papa grama quilograma "
        "coração corações"
    )

    comma, point, minus, conjunction = "vírgula", "ponto", "menos", "e"
    of, to, per, before_cents = "de", "a", "por", "e"
    afternoon = " da (?:tarde|noite)"
    square, cubic, clock_word = "quadrado", "cúbico", "h|hs|hrs|horas"
    thousand, telephone = "mil", "telefone"
    whole_decimals = 0
    counted_digits = 18  # num2words has no words for more.
    date_format = "{day} de {month} de {year}"
    _variety = "pt_BR"

    def cardinal(self, number: int, gender: Gender | None = None) -> str:
        words = str(num2words(number, lang=self._variety)).replace(",", "")
        words = re.sub(
            r"(?<=ão|es) e(?= .*(?:ão|ões|mil) )", "", words
        )  # Only the last part has it.
        if gender != "feminine":
            return words
        # But the millions that it counts are masculine.
        pattern = r"(?:\b(?:um|dois)|entos)\b(?!.*(?:ão|ões))"
        return re.sub(pattern, lambda match: _FEMININE.get(match[0], "entas"), words)

    def ordinal(self, number: int, gender: Gender = "masculine") -> str:
        if not 0 < number <= 10**6:
            return self.cardinal(number)
        thousands = {0: "", 1: "milésimo", 1000: "milionésimo"}.get(
            number // 1000, f"{self.cardinal(number // 1000)} milésimo"
        )
        words = " ".join([thousands, *compound_ordinal(number, _ORDINALS)]).strip()
        return re.sub(r"o\b", "a", words) if gender == "feminine" else words

    def denominator(self, number: int) -> Noun:
        if number <= 10 or number in (100, 1000, 10**6):
            one = {2: "meio", 3: "terço"}.get(number) or self.ordinal(number)
            return Noun(one, f"{one}s", "masculine")
        part = f"{self.cardinal(number)} avos"
        return Noun(part, part, "masculine")

    def plural(self, word: str) -> str:
        return word if word.endswith("z") else f"{word}s"

    def time(self, hour: int, minutes: int, half_of_day: str) -> str:
        part = {"a": " da manhã", "p": " da noite" if hour % 12 >= 7 else " da tarde"}
        hours = f"{self.cardinal(hour, 'feminine')} hora{'s' * (hour != 1)}"
        rest = f" e {self.cardinal(minutes)}" if minutes else ""
        return hours + rest + part.get(half_of_day, "")


class EuropeanPortuguese(Portuguese):
    units = dict(Portuguese.units) | table("km quilómetro, µm micrómetro, nm nanómetro")
    cents = dict(Portuguese.cents) | table("EUR cêntimo")
    first_day_is_ordinal = False
    _variety = "pt"
