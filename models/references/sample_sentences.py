"""An invented voice says one of these once, so that it can be cloned for the rest of a book."""

import re

from models.text.languages import family

SENTENCES = {
    "ar": "في الصباح الباكر فتح الخباز دكانه، ووضع الخبز الساخن عند النافذة.",
    "de": "Früh am Morgen öffnete der Bäcker seinen Laden und legte warmes Brot ins Fenster.",
    "en": "Early in the morning the baker opened his shop, and put warm bread in the window.",
    "es": "Por la mañana temprano, el panadero abrió su tienda y puso pan caliente en la ventana.",
    "fr": "Tôt le matin, le boulanger ouvrit sa boutique et posa du pain chaud dans la vitrine.",
    "hi": "सुबह जल्दी उसने अपनी दुकान खोली और खिड़की के पास गरम रोटी रख दी।",
    "it": "La mattina presto il fornaio aprì il negozio e mise il pane caldo in vetrina.",
    "ja": "朝早く、パン屋は店を開けて、焼きたてのパンを窓辺に並べました。",
    "ko": "이른 아침, 빵집 주인은 가게 문을 열고 따뜻한 빵을 창가에 놓았습니다.",
    "nl": "Vroeg in de ochtend opende de bakker zijn winkel en legde warm brood in de etalage.",
    "pl": "Wczesnym rankiem piekarz otworzył sklep i położył ciepły chleb na wystawie.",
    "pt": "De manhã cedo, o padeiro abriu a loja e pôs o pão quente na janela.",
    "ru": "Рано утром пекарь открыл свою лавку и выложил тёплый хлеб на витрину.",
    "tr": "Fırıncı sabah erkenden dükkânını açtı ve sıcak ekmekleri vitrine dizdi.",
    "zh": "一大早，面包师傅就打开了店门，把热乎乎的面包摆在了窗边。",
}
# Kana before Han, since Japanese has both.
_SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "ko": "[\uac00-\ud7af]",
    "zh": "[\u3400-\u9fff]",
    "ru": "[\u0400-\u04ff]",
    "ar": "[\u0600-\u06ff]",
    "hi": "[\u0900-\u097f]",
}


def sample_language(language: str | None, text: str) -> str:
    """Choose the key in `SENTENCES` for a voice that is to say this text."""
    if language and family(language) in SENTENCES:
        return family(language)
    return next((code for code, script in _SCRIPTS.items() if re.search(script, text)), "en")
