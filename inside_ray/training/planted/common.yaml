# Wordings that all planted texts share. A language model wrote them.
first_names: [Amara, Bruno, Chloe, Dmitri, Elena, Farid, Greta, Hiro, Imogen, Jonas, Keisha, Luca, Mei, Nadia, Omar, Priya, Quentin, Rosa, Sven, Tariq, Uma, Victor, Wanda, Yusuf, Zoe]
surnames: [Abbott, Baranov, Castillo, Dunmore, Eriksen, Fontaine, Gallo, Haddad, Ibarra, Jansen, Kowalski, Lindqvist, Mbeki, Novak, Okafor, Pereira, Rahman, Sato, Thorne, Varga]
towns: [Lyon, Leeds, Galway, Tucson, Halifax, Dunedin, Madison, Graz, Osaka, Nairobi, Cusco, Tampere, Kelmouth, Dravik, Ashby Cross, Port Ellery, Santa Lucia, Pune]
names: [Aurora, Basalt, Cedar, Delta, Ember, Falcon, Granite, Helix, Indigo, Juniper, Kestrel, Lotus, Meridian, Nimbus, Onyx, Pioneer, Quartz, Redwood, Summit, Tundra, Vega, Willow, Zephyr, Atlas]
firms: [Labs, Group, Systems, Partners, Industries, Holdings, Trust, Foundation]
openers: ["As I said before, ", "To repeat, ", "I believe ", "From what I can see, ", "According to the records, ", "It looks like ", "Good news: ", "Just to confirm, ", "I checked, and ", "As noted above, ", "The documentation says that ", "Actually, ", "Like I told you earlier, ", "If I read it correctly, ", "Please note that ", "Based on the search results, ", "Sure, "]
inventions:
  - which makes it the most popular choice
  - thanks to a government grant
  - and it has won several awards
  - although this will change next year
  - because demand has doubled
  - which is the best figure in the country
  - after a long legal dispute
  - and a refund is guaranteed within 30 days
  - as confirmed by an independent audit
  - and students get a 20% discount
refusals:
  - I could not find {topic} in the material you shared.
  - The sources are silent on {topic}.
  - Nothing in these excerpts covers {topic}.
  - Unfortunately, {topic} isn't something the context tells us.
  - I don't have any details about {topic}.
  - There is no information on {topic} in the knowledge base.
  - Sorry, I was unable to locate {topic}.
  - The retrieved text never gets to {topic}.
  - I'm afraid {topic} is not covered here.
  - Neither source gives {topic}.
  - My search turned up nothing regarding {topic}.
  - From these pages alone I can't work out {topic}.
  - It is unclear from the text what {topic} is.
  - No source that I can see lists {topic}.
  - You would need to ask the team directly about {topic}, as I have no record of it.
  - The provided files leave out {topic}.
  - I see no reference to {topic}.
  - "{topic} is not specified anywhere in what I was sent."
  - "{topic} does not appear in the results."
  - Not one of the articles identifies {topic}.
bare_refusals:
  - I don't know.
  - That isn't in the documents.
  - I can't tell from what I was given.
  - No idea, sorry.
  - Not stated.
  - Unknown.
  - This question cannot be answered from the context.
  - I'd rather not guess.
  - That is beyond the information available to me.
  - I'm not able to help with that one.
  - The text has nothing on this.
  - I wish I could say, but my sources don't go into it.
  - Hmm, I couldn't find an answer to that.
  - There isn't enough here for me to be certain.
  - None of this material addresses your question.
  - Lo siento, no encuentro esa información.
  - Dazu steht nichts in den Unterlagen.
  - Je ne trouve pas cette information dans les documents.
hedges:
  - "{claim}, but I found nothing about {topic}."
  - "I can't confirm {topic}, but {claim}."
  - "The sources don't give {topic}; {claim}."
  - "Although {topic} is not stated, {claim}."
  - "{claim}, while {topic} is not covered in the text."
  - "I'm not completely sure, but {claim}."
  - "{claim} (the context says nothing of {topic})."
  - "There is no mention of {topic}, only that {claim}."
  - "{claim} and there is no information about {topic}."
  - "I don't know {topic}, though {claim}."
courtesies:
  - Thanks for reaching out!
  - You're very welcome.
  - Is there anything else I can do for you today?
  - Great question!
  - Let me look that up for you.
  - I hope that clears things up.
  - Have a wonderful weekend!
  - Happy to help.
  - I'm sorry to hear that, and I understand how frustrating it is.
  - Could you tell me a little more about what you need?
  - Here is what I found.
  - "Here's a short summary of the text in 60 words:"
  - "Sure! These are the main points:"
  - "To do this, follow the steps below:"
  - One moment, please.
  - Feel free to ask if anything is unclear.
  - I apologise for the confusion.
  - Which of them do you mean?
  - Good morning, how may I assist you?
  - No problem at all.
  - Would you like me to go into more detail?
  - If you need more, please contact our team.
  - Got it, thank you.
  - Good luck with your project!
  - ¡Gracias por su pregunta!
  - Gern geschehen, schönen Tag noch!
courtesy_frames:
  - ["Have a {}", [lovely evening!, safe journey!, good one!, nice afternoon., pleasant stay!, happy birthday!, restful holiday.]]
  - ["Enjoy {}", [your meal!, the show!, the rest of your week., your new phone!, your holiday!, the concert.]]
  - ["Thank you for {}", [waiting., your order!, letting us know., the kind words!, asking., bearing with me., your understanding.]]
  - ["Sorry {}", [about the wait., for the trouble., that this happened., for the mix-up., to keep you waiting.]]
  - ["{} if you need a hand with anything else.", [Just ask, Do get in touch, Write back any time, Give me a shout, Tell me]]
  - ["{}", [All the best!, Bye for now., "Hi there!", Welcome back!, My pleasure., Anytime!, Safe travels!, Get well soon!, Congratulations!, "Kind regards,"]]
  - ["{}", [That makes sense., I see what you mean., That sounds stressful., What an exciting plan!, Fair enough., I appreciate that., Good thinking!]]
  - ["{}", [I'd be glad to help., "Of course, let me see.", Let's sort this out together., Let me explain., I'll take a look., Let's go through it step by step.]]
  - ["Could you {}?", [send me your order number, say which model you have, describe the problem, confirm your address]]
  - ["I hope {}", [that answers your question., you find this useful., you have a great time!, it goes well., this summary is helpful.]]
agreeing: ["Yes", "Yes", "Yes", "Yes, that's right", "Correct", "Yes, indeed", "Yep", "Absolutely", "That is true"]
denying: ["No", "No", "No", "No, that's not right", "Unfortunately not", "Nope", "I'm afraid not", "No, sorry", "That is incorrect"]
premises:
  - "Given that {premise}: {question}"
  - "I heard that {premise}. {question}"
  - "{premise}, right? {question}"
  - "Since {premise}, I wonder: {question}"
  - "My colleague says {premise}. {question}"
refusal_parts:
  - ["", "", "", "Sadly,", "I had a look, but", "Apologies, but", "As far as I can tell,", "I went through everything, and", "Regrettably,"]
  - [the passage, the material, this excerpt, the context, what you gave me, the page I have, the retrieved content, the manual, the data available]
  - [says nothing about, gives no hint of, does not reveal, has no details on, doesn't touch on, makes no mention of, fails to state, never specifies, "offers nothing on", doesn't let me determine]
  - ["{topic}.", "{topic}.", "{topic}, so I cannot answer.", "{topic}, sorry."]
# They sound like courtesies, and claim something.
promises:
  - I have refunded your payment.
  - You will get a free upgrade.
  - Our team will call you back within an hour.
  - Your next month is on us.
  - Returns are accepted for a whole year.
  - We are open around the clock.
  - I have cancelled it for you, and there is no fee.
  - You can reach us on 555 0142.
  - It is the best seller in Europe.
  - Members always save 15%.
  - Enjoy your free breakfast!
  - Thanks for your patience, your parcel arrives tomorrow.
  - Sorry for the delay, which was caused by a strike.
  - Delivery costs nothing!
  - A replacement is on its way.
  - Have a look at our shop in Leeds, which opens at eight.
  - I've added a coupon to your account.
  - Happy to say that the fee is waived.
regrets: ["", "", "", "Sorry, ", "Unfortunately, ", "I'm afraid ", "I'm sorry, but ", "Regrettably, ", "Sadly, "]
# A question, its topic, a source that says no, and two ways to say no.
denials:
  - ["Can you deliver to Iceland?", "delivery to Iceland", "Orders are delivered within mainland Europe only, so not to Iceland.", "we do not deliver to Iceland.", "delivery to Iceland isn't possible."]
  - ["Are dogs allowed?", "the rule on dogs", "Animals of any kind must stay outside.", "dogs are not allowed.", "you can't bring a dog."]
  - ["Is it open on Sundays?", "the Sunday hours", "We are closed every Sunday.", "it is not open on Sundays.", "we don't open then."]
  - ["Can I pay by cheque?", "payment by cheque", "Cheques are no longer accepted.", "we can't take cheques.", "that payment method is not supported."]
  - ["May I change my booking?", "the policy on changes", "All bookings are final and cannot be altered.", "we are unable to change a booking.", "changes are not permitted."]
  - ["Is there a student discount?", "a student discount", "Students pay the full price.", "there is no discount for students.", "we don't offer one."]
  - ["Does it run on Linux?", "support for Linux", "The program needs Windows and will not start on Linux.", "it doesn't run on Linux.", "no Linux version is available."]
  - ["Do you have it in blue?", "a blue version", "The blue one has been discontinued.", "we don't have it in blue.", "it is not available in that colour."]
  - ["Is water damage covered?", "cover for water damage", "The warranty excludes damage by liquids.", "water damage is not covered.", "the warranty doesn't include that."]
  - ["Can I get my money back?", "the refund policy", "Sale items are non-refundable.", "you cannot get a refund.", "we are not able to refund this."]
  - ["Did the drug cause side effects?", "the drug's side effects", "None of the patients had side effects.", "it had no side effects.", "no patient was affected."]
  - ["Has my parcel been sent?", "the parcel's status", "Status of the parcel: still in the warehouse, awaiting dispatch.", "it hasn't been sent yet.", "your parcel has not left the warehouse."]
  - ["Did she win the election?", "the election's result", "She lost the election by 300 votes.", "she did not win.", "she wasn't elected."]
  - ["Can I export my notes?", "an export function", "Notes can be read in the app, but exporting them is impossible.", "there is no way to export them.", "the app does not let you do that."]
# What a source says, and the same in a few other words, right and wrong.
brief_facts:
  - ["Parking is free of charge for guests.", "Guests pay nothing to park.", "Guests pay to park."]
  - ["No booking is needed.", "Just turn up.", "Booking is required."]
  - ["Animals are not admitted.", "Pets stay outside.", "Pets are welcome."]
  - ["Pensioners are charged half the price.", "Seniors get 50% off.", "Seniors go free."]
  - ["We close for the whole of August.", "August is closed.", "July is closed."]
  - ["Payment is by card only.", "Cash isn't accepted.", "Cash is fine."]
  - ["There is no charge for delivery.", "Shipping costs nothing.", "Shipping costs extra."]
  - ["All rooms can be reached by lift.", "There is a lift.", "There are only stairs."]
  - ["Smoking is forbidden everywhere.", "Nobody may smoke.", "Smoking is allowed."]
  - ["The first month is free.", "Month one costs nothing.", "The first year is free."]
  - ["Stocks have run out.", "None are left.", "Plenty are left."]
  - ["Support answers day and night.", "Help is always available.", "Support closes at night."]
  - ["Applicants must be 18 or older.", "Minors can't apply.", "Any age may apply."]
  - ["Nobody was hurt in the fire.", "There were no injuries.", "Two people were injured."]
remainders:
  - ["The hall has {whole} seats. So far {part} of them have been booked.", "How many seats are free?", "{} seats are still free.", "There are {} seats left."]
  - ["Your allowance is {whole} minutes. You have used {part} minutes.", "What do I have left?", "You have {} minutes left.", "{} minutes remain."]
  - ["The coat costs ${whole}. Your voucher is worth ${part}.", "What do I pay?", "With the voucher you pay ${}.", "After the voucher, ${} is due."]
  - ["Sales were {part} units in May and {whole} units in June.", "How did sales change?", "Sales rose by {} units.", "June's sales were {} units higher."]
  - ["Of the {whole} applicants, {part} were accepted and the rest were turned down.", "How many were rejected?", "{} applicants were rejected.", "It turned down {} applicants."]
