import pytest

from models.text.pipeline import TextPipeline

# A language, what is written, and what is spoken. Each is one sentence.
CASES = """
fr | Mme Roux et M. Blanc, à 9h05. | Madame Roux et Monsieur Blanc, à neuf heures cinq.
fr | la 1re fois, le 80e jour | la première fois, le quatre-vingtième jour
fr | Henri IV et François Ier au XVIe siècle | Henri quatre et François premier au seizième siècle
fr | au xixe siècle, la vie de Louis | au dix-neuvième siècle, la vie de Louis
fr | 31 pages et 31 jours | trente et une pages et trente et un jours
fr | le 01/05/1871 | le premier mai mille huit cent soixante et onze
fr | 2 000 000 € ou 4,20 € | deux millions d'euros ou quatre euros vingt centimes
fr | 1,5 kg à 90 km/h | un virgule cinq kilogramme à quatre-vingt-dix kilomètres par heure
fr | entre 3-4 ans, n° 7 | entre trois et quatre ans, numéro sept
fr | 3 heures 1/2, chez Roux et Co., non | trois heures et demie, chez Roux et compagnie, non
fr | M. et Mme Roux | Monsieur et Madame Roux
it | Costava L. 500 allora. | Costava cinquecento lire allora.
fr | Me voici avec un rayon X. | Me voici avec un rayon X.
de | Nimm z. B. ca. 2 kg, d.h. genug. | Nimm zum Beispiel circa zwei Kilogramm, das heißt genug.
de | Am 7. Mai kam der 2. Zug. | Am siebten Mai kam der zweite Zug.
de | in der 3. Auflage, ihr 1. Kind | in der dritten Auflage, ihr erstes Kind
de | vom 1. bis 4. April | vom ersten bis vierten April
de | 1848 kamen 1200 Bauern. | achtzehnhundertachtundvierzig kamen eintausendzweihundert Bauern.
de | mit Otto I. gegen Karl IV. in Prag | mit Otto dem Ersten gegen Karl den Vierten in Prag
de | der Sohn Ludwigs II. von Bayern | der Sohn Ludwigs des Zweiten von Bayern
de | um 1:15 Uhr mit 1 Tasche | um ein Uhr fünfzehn mit einer Tasche
de | 1 Mio. € für die Bergstr. 4 | eine Million Euro für die Bergstraße vier
de | die 1960er, 12 m², 2:1 | die neunzehnhundertsechziger, zwölf Quadratmeter, zwei zu eins
es | Felipe II y Luis XIV, siglo XVII | Felipe segundo y Luis catorce, siglo diecisiete
es | 21 días, 21 noches, 300 casas | veintiún días, veintiuna noches, trescientas casas
es | el 1.º piso y la 3.ª planta | el primer piso y la tercera planta
es | La Sra. Gil vino a las 7:20. | La señora Gil vino a las siete y veinte.
es | 21.000 € el 2/3/1990 | veintiún mil euros el dos de marzo de mil novecientos noventa
es-MX | $1,200.50 | mil doscientos pesos con cincuenta centavos
it | I figli di Pio IX nel XIX secolo | I figli di Pio nono nel diciannovesimo secolo
it | Il dott. Neri, la 2ª volta, 1 h | Il dottor Neri, la seconda volta, un'ora
it | Il 3 ha vinto 7,50 €. | Il tre ha vinto sette euro e cinquanta centesimi.
fr | M. J. Dupont lit J.-P. Sartre | Monsieur J. Dupont lit J.-P. Sartre
fr | Th. Gautier et Mme de B. arrivent | Th. Gautier et Madame de B. arrivent
fr | chez P. L. Travers et J.-C. Rufin | chez P. L. Travers et J.-C. Rufin
fr | le R. P. Roux, 2 000 000 habitants | le Révérend Père Roux, deux millions d'habitants
fr | En 1881 Marie naquit. | En mille huit cent quatre-vingt-un Marie naquit.
de | Z. B. Th. Mann und A. D. Smith | Zum Beispiel Th. Mann und A. D. Smith
de | Tel. 030 123 | Telefon null dreißig, eins zwei drei
es | A. C. Doyle y Á. Gil, de Tarso S. L. | A. C. Doyle y Á. Gil, de Tarso S. L.
es | En 1500 España crecía. | En mil quinientos España crecía.
es | hacia 1521 llegaron 1200 naves | hacia mil quinientos veintiuno llegaron mil doscientas naves
es | el 21 % de 200 mil personas | el veintiuno por ciento de doscientas mil personas
es | 1.000.000 libros, 1 mill. de euros | un millón de libros, un millón de euros
es | solo 1 llegó al 3.º izq. ayer | solo uno llegó al tercero izquierda ayer
es | los ss. XV-XVI, a 30º C | los siglos quince y dieciséis, a treinta grados Celsius
es | el 3-IV-85, los años 80s | el tres de abril de ochenta y cinco, los años ochenta
es | el Tte. Gil, en la pza. Mayor | el teniente Gil, en la plaza Mayor
es | al +34 612 345 678 | al más treinta y cuatro, seis uno dos, tres cuatro cinco, seis siete ocho
it | nel 1918, a 21 anni | nel millenovecentodiciotto, a ventun anni
it | la 1° volta, 3° piano, 2^ casa | la prima volta, terzo piano, seconda casa
it | alle 8,30 le 2,50 tonnellate | alle otto e trenta le due virgola cinquanta tonnellate
it | G. Verdi e S. Quasimodo a S. Antonio | G. Verdi e S. Quasimodo a Sant'Antonio
it | via XX Settembre, l'1% di 5 mln | via venti Settembre, l'uno per cento di cinque milioni
it | il Col. Neri, della Neri S.p.A., vive | il colonnello Neri, della Neri S.p.A., vive
pt | Em 1200 Lisboa tinha 2 mil casas. | Em mil e duzentos Lisboa tinha duas mil casas.
pt | 2 irmãs, 2 dias, 500 casas | duas irmãs, dois dias, quinhentas casas
pt | D. João VI, às 21h15 | dom João sexto, às vinte e uma horas e quinze
pt | R$ 16,90 no 12º andar | dezesseis reais e noventa centavos no décimo segundo andar
pt-PT | 16 km | dezasseis quilómetros
"""


def spoken(text, language):
    return [phrase.spoken for phrase in TextPipeline(language).phrases(text)]


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_readings(case):
    language, written, expected = case.split(" | ")
    assert spoken(written, language) == [expected]


def test_a_full_stop_that_also_ends_the_sentence_is_kept():
    assert spoken("Er zählte bis 4. Dann kam Karl V. Er trug Brot usw. Sie ging.", "de") == [
        "Er zählte bis vier.",
        "Dann kam Karl der Fünfte.",
        "Er trug Brot und so weiter.",
        "Sie ging.",
    ]


@pytest.mark.parametrize("language", ["fr", "de", "es", "it", "pt", "pt-PT"])
def test_a_number_of_any_length_is_said_in_words(language):
    for length in range(1, 32):
        said = " ".join(spoken(f"{'9' * length} €, {'9' * length}º", language))
        assert not any(map(str.isdigit, said))


def test_a_letter_that_ends_a_sentence_is_no_initial():
    assert spoken("Voici le plan B. Il échoua.", "fr") == ["Voici le plan B.", "Il échoua."]
    assert "Monsieur" not in " ".join(spoken("Luc M. Il est parti.", "fr"))


def test_a_word_that_ends_a_sentence_is_no_abbreviation():
    assert " ".join(spoken("Il nia le vol. L'agent rit.", "fr")) == "Il nia le vol. L'agent rit."
