import pytest

from models.text.pipeline import TextPipeline

# Written, then spoken.
READINGS = """
In 1864 we sold 1,864 jars at $2.75. | In eighteen sixty-four we sold one thousand eight hundred \
and sixty-four jars at two dollars and seventy-five cents.
We sold 1864 jars. | We sold one thousand eight hundred and sixty-four jars.
By 2030 prices rose. | By twenty thirty prices rose.
the 1984 elections | the nineteen eighty-four elections
10 000 people | ten thousand people
some 1 000 000 men | some one million men
€3,50 or 1.200,05 € | three euros and fifty cents or one thousand two hundred euros and five cents
3,5 kg, or 12,5% | three point five kilograms, or twelve point five percent
approx. 5 miles | approximately five miles
agent 007 | agent zero zero seven
3.140 or .5 or -2 | three point one four zero or point five or minus two
the 21st and the 100th | the twenty-first and the hundredth
2/3 of 1 1/2 or 2½ | two thirds of one and a half or two and a half
1/2 an hour | half an hour
She scored 9/10. | She scored nine out of ten.
open 24/7 | open twenty-four seven
ages 5–12, between 10-20 | ages five to twelve, between ten and twenty
the war of 1914–18 | the war of nineteen fourteen to eighteen
1998-2003 | nineteen ninety-eight to two thousand and three
the '90s, the 1800s | the nineties, the eighteen hundreds
44 B.C. and AD 79 | forty-four BC and AD seventy-nine
on Sept. 3, 1905 | on September third, nineteen oh five
on the 4th of July | on the fourth of July
on 4 July 1776 | on the fourth of July seventeen seventy-six
June 5-7 | June fifth to seventh
In May 5 boats sank. | In May five boats sank.
2024-02-29 | February twenty-ninth, twenty twenty-four
25/12/2023 | the twenty-fifth of December, twenty twenty-three
at 7:05, 9:00 or 14:30 | at seven oh five, nine o'clock or fourteen thirty
9-5pm | nine to five PM
the 8.15 train | the eight fifteen train
a ratio of 16:9 | a ratio of sixteen to nine
£1.01 or 50p | one pound and one penny or fifty pence
$5-10 million | five to ten million dollars
€3.5bn, 20 € | three point five billion euros, twenty euros
a $20 bill | a twenty dollar bill
$0.99/lb | ninety-nine cents per pound
£3 4s. 6d. each | three pounds four shillings and six pence each
1 lb, 2.5 oz | one pound, two point five ounces
a 5-km run at 12 km/h | a five kilometer run at twelve kilometers per hour
-5°C | minus five degrees Celsius
5-10% | five to ten percent
40 sq ft, 3 m² | forty square feet, three square meters
3/4 in. thick | three quarters of an inch thick
Put 5 in the box. | Put five in the box.
He is 6'2" tall. | He is six feet two inches tall.
5 x 3 = 15 | five times three equals fifteen
Chapter Ⅸ. Edward VI and I mix tea. | Chapter nine. Edward the Sixth and I mix tea.
Act III, scene ii | Act three, scene two
Elizabeth I was queen. | Elizabeth the First was queen.
I told Elizabeth I was ill. | I told Elizabeth I was ill.
the book I read | the book I read
World War I ended | World War one ended
Malcolm X, size XL, an IV drip | Malcolm X, size XL, an IV drip
IV. The Storm | Four. The Storm
I—DOWN THE WELL | One—down the well
I—I cannot. | I—I cannot.
XI - The Storm | Eleven - The Storm
MCMLXXXIV | nineteen eighty-four
Dr. Amery Jr. lives on St. Anne St. now. | Doctor Amery Junior lives on Saint Anne Street now.
221B Baker St., Austin, TX | two twenty-one B Baker Street, Austin, Texas
12 Oak Dr., Apt. 4 | twelve Oak Drive, Apartment four
No. 5, pp. 12-15, etc. | Number five, pages twelve to fifteen, et cetera.
He said no. 5 men left. | He said no. Five men left.
Call (212) 555-0198. | Call two one two, five five five, zero one nine eight.
jo_b@example.com | jo underscore b at example dot com
Mon-Fri, Jan–Mar | Monday to Friday, January to March
₹1,50,000 | one hundred and fifty thousand rupees
a 3/4-inch pipe, 2.5 in long | a three quarter-inch pipe, two point five inches long
5 ft. 10 in. and 80 kg. 12 more came. | five feet ten inches and eighty kilograms. Twelve more came.
12 cm x 5 cm | twelve centimeters by five centimeters
a bore of .1875 | a bore of point one eight seven five
Feb-03-2019 or 7-Mar | February third, twenty nineteen or the seventh of March
March 3-April 5 | March third to April fifth
1250-1300 kg | one thousand two hundred and fifty to one thousand three hundred kilograms
about 40/hr | about forty per hour
3 / 8 | three eighths
AT&T | AT and T
IT WAS LATE when the BBC rang. | It was late when the BBC rang.
“DON’T GO,” said the FBI in the US. | “Don’t go,” said the FBI in the US.
I did NOT ask the IT man. | I did not ask the IT man.
MR. HALE LEFT AT 5 A.M. | Mister hale left at five AM.
"""


def say(text, language="en-US"):
    return [phrase.spoken for phrase in TextPipeline(language).phrases(text)]


@pytest.mark.parametrize("pair", READINGS.strip().splitlines())
def test_reading(pair):
    written, spoken = pair.split(" | ")
    assert " ".join(say(written)) == spoken


def test_an_abbreviation_ends_a_sentence_only_when_another_begins():
    assert say("We left at 9 a.m. Then Mr. Li came at 5 p.m. Monday. 12 stayed.") == [
        "We left at nine AM.",
        "Then Mister Li came at five PM Monday.",
        "Twelve stayed.",
    ]


def test_the_voices_region_settles_an_ambiguous_date():
    assert say("03/04/2020", "en-US") == ["March fourth, twenty twenty"]
    assert say("03/04/2020", "en_GB") == ["the third of April, twenty twenty"]


def test_a_number_too_long_to_count_is_read_by_its_digits():
    assert " ".join(say("$" + "9" * 5000)).split() == ["nine"] * 5000 + ["dollars"]
